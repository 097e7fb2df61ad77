"""Show the size of the cache, or clear it."""

import argparse

from pipelines.cli import main_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clear", action="store_true", help="delete what fairface_tf keeps there, and nothing else"
    )


def run(args: argparse.Namespace) -> int:
    from rich.filesize import decimal

    from fairface_tf.reports.console import print_line
    from fairface_tf.storage import cache
    from fairface_tf.storage.locations import cache_root

    sizes = cache.sizes()
    total = decimal(sum(sizes.values()))
    if args.clear:
        cache.clear()
        print_line(f"Cleared {total} from {cache_root()}.")
        return 0
    for kind, size in sizes.items():
        print_line(f"{kind:<10}{decimal(size):>10}")
    print_line(f"The cache in {cache_root()} holds {total}.")
    return 0


if __name__ == "__main__":
    main_for("cache")
