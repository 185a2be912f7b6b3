"""The de-identification options that `deidentify`, `run`, `tail` and `sample` share."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from chartstream.core.errors import ChartstreamError
from chartstream.deid.identifiers import Style

if TYPE_CHECKING:
    from chartstream.deid.deidentifier import Deidentifier

KEY_VARIABLE = "CHARTSTREAM_DEID_KEY"


def add_deid_options(parser: argparse.ArgumentParser, *, is_optional: bool = True) -> None:
    """Add the options, with the `--deidentify` switch if `is_optional`."""
    group = parser.add_argument_group("de-identification")
    if is_optional:
        group.add_argument("--deidentify", action="store_true", help="remove identifiers from every field")
    else:
        parser.set_defaults(deidentify=True)
    group.add_argument(
        "--replace",
        choices=get_args(Style),
        help="write * for each letter and digit, the identifier's type, or a surrogate (default: mask)",
    )
    group.add_argument(
        "--key-file",
        type=Path,
        metavar="FILE",
        help=f"the secret for hashed ids and date shifts (default: ${KEY_VARIABLE}_FILE, ${KEY_VARIABLE}, "
        "or a random key that is not kept)",
    )


def create_deidentifier(arguments: argparse.Namespace) -> Deidentifier | None:
    """Return the de-identifier that the options call for, or None without `--deidentify`.

    Raises:
        ChartstreamError: If the key is too short, or an option is given without `--deidentify`.
    """
    if not arguments.deidentify:
        if arguments.replace or arguments.key_file:
            raise ChartstreamError("--replace and --key-file have no effect without --deidentify")
        return None
    # Imported on use, to keep the start-up of other runs short.
    from chartstream.deid.deidentifier import Deidentifier
    from chartstream.deid.keys import Key

    key_file = arguments.key_file or os.environ.get(f"{KEY_VARIABLE}_FILE")
    secret = Path(key_file).read_bytes() if key_file else os.environ.get(KEY_VARIABLE) or None
    return Deidentifier(Key(secret), arguments.replace or "mask")
