"""The Atari games that can be played."""

from ale_py import roms

# These ROMs need two players, and loading one exits the process.
TWO_PLAYER_GAMES = ("combat", "joust", "maze_craze", "warlords")


def atari_games() -> list[str]:
    return sorted(set(roms.get_all_rom_ids()) - set(TWO_PLAYER_GAMES))


def game_options() -> dict[str, str]:
    """The game that each `env=` option stands for. `env=tetris` is this project's own."""
    return {"atari_tetris" if game == "tetris" else game: game for game in atari_games()}
