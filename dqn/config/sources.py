"""Where Hydra finds configs: the packaged folder, one option per Atari game, and a user's own folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dqn.envs.games import game_options
from dqn.errors import UserError

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = (
    _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
)  # a wheel, or a checkout

DOCUMENT_MARKER = re.compile(r"^---\s*$", re.MULTILINE)
MAX_FILE_BYTES = 100_000
MAX_ALIASES = 16  # aliases of aliases grow exponentially


class UserSource(FileConfigSource):
    """Hydra's own reader misses a `# @package` header that follows a byte-order mark or `---`."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES:,} bytes")
            text = path.read_text(encoding="utf-8-sig")
            _check_tokens(text)
            config, header = OmegaConf.create(text), self._get_header_dict(DOCUMENT_MARKER.sub("", text))
            if not OmegaConf.is_dict(config) or not text.strip():
                raise ValueError("it should hold `key: value` lines")
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
        except (ValueError, yaml.YAMLError, OmegaConfBaseException, RecursionError) as error:
            raise UserError(f"{path} cannot be read: {error}") from None
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


class UserSearchPath(SearchPathPlugin):
    folder: Path | None = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder:
            search_path.append("command-line", f"{UserSource.scheme()}://{self.folder}")


@contextmanager
def config_sources(user_folder: Path | None) -> Iterator[None]:
    store = ConfigStore.instance()
    for option, game in game_options().items():
        store.store(option, {"kind": "atari", "game": game}, group="env", provider="dqn")
    if user_folder:
        _check_user_folder(user_folder)
    for plugin in (UserSource, UserSearchPath):
        Plugins.instance().register(plugin)
    UserSearchPath.folder = user_folder and user_folder.resolve()
    try:
        yield
    finally:
        UserSearchPath.folder = None


def group_options(user_folder: Path | None) -> dict[str, list[str]]:
    options = {"env": list(game_options())}
    for folder in filter(None, (CONF, user_folder)):
        for file in sorted(folder.glob("*/*.yaml")):
            options.setdefault(file.parent.name, []).append(file.stem)
    return options


def _check_user_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"--config-dir: {folder} is not a folder.")
    for group in group_options(None):
        for file in folder.glob(f"{group}/*.yml"):
            raise UserError(f"{file} ends in .yml, and Hydra reads only .yaml. Rename it.")
    taken = [file.relative_to(CONF) for file in CONF.rglob("*.yaml")]
    for name in (*taken, *(Path("env", f"{game}.yaml") for game in game_options())):
        if (folder / name).exists() and folder.resolve() != CONF:  # Hydra would pick one without a word
            raise UserError(f"{folder / name} has the name of a built-in config. Rename it.")


def _check_tokens(text: str) -> None:
    if odd := re.search(r"^ *\t *[^#\s]|^[^#\n]*:\xa0|^\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, odd.start()) + 1
        raise ValueError(f"line {line} has a tab or a no-break space where YAML needs plain spaces")
    tokens = list(yaml.scan(text))
    if sum(isinstance(token, yaml.AliasToken) for token in tokens) > MAX_ALIASES:
        raise ValueError(f"it has more than {MAX_ALIASES} aliases")
    for token in tokens:
        line = token.start_mark.line + 1 if token.start_mark else 1
        if isinstance(token, yaml.TagToken) and "python" in str(token.value):
            raise ValueError(f"line {line} has a Python tag")
        if isinstance(token, yaml.ScalarToken) and token.plain and re.fullmatch(r"0[0-7_]+", token.value):
            raise ValueError(
                f"YAML would read {token.value} on line {line} as octal. Remove the leading zero, or quote it"
            )
