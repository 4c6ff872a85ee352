"""The command line: `python -m tilery COMMAND`."""

import argparse
import sys
from collections.abc import Callable, Sequence

from tilery import _info, _manifest
from tilery.layout import _command as _layout_command

# Each adds its arguments to a parser, and sets `run` to a function of what was parsed.
_COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "info": ("show the devices, the driver, NVRTC and the cache", _info.add_info_arguments),
    "cache": ("show or clear the cache of compiled kernels", _info.add_cache_arguments),
    "ops": ("list the operators", _manifest.add_arguments),
    "layout": ("show a layout or a spread, as text or SVG", _layout_command.add_arguments),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tilery", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, add_arguments) in _COMMANDS.items():
        # An abbreviated flag would stop working as soon as another began in the same way.
        add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parsed = _parser().parse_args(arguments)
    try:
        parsed.run(parsed)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would try to flush again at exit.
        sys.stdout = None
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
