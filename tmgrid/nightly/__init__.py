"""Bringing a product up to date.

`commands` takes the lock and has the product checked (`mending*`, `recovery`). `run` is the rest of one build. It
works out what is lacking (`plan*`), and hands those days (`dispatch`) to `workers`. Each runs a `job`: it opens the
weather as cubes, integrates them, and writes the result to a folder of its own (`stage_day`). The `publisher` then
commits that folder, and refreshes the exports.
"""
