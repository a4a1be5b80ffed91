# @package _global_
# Built-in recipes take the short schedules in schedule/small/.
{}
