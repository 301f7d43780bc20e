"""The commands about data sets."""

import shlex
from typing import Annotated, Any

import typer

from icf_gym.cli.options import DATA, new_app, option_name, option_text, with_options
from icf_gym.errors import check_choice

app = new_app("See how a source is read, and get the known data sets.")


@app.command()
@with_options([name for name in DATA if name != "dataset"])
def describe(source: Annotated[str, typer.Argument(help="A known name or a path.")], **reading: Any) -> None:
    """Show how a source was read: columns, counts, scale, and the split settings that fit."""
    from icf_gym.data.load import load_ratings
    from icf_gym.data.splits import SplitRule, fitting_settings

    ratings = load_ratings(source, **reading)
    how, scale, catalogue = ratings.reading, ratings.scale, ratings.catalogue
    n_titled = sum(title != label for title, label in zip(catalogue.titles, catalogue.index, strict=True))
    protocol, share_of_hits = SplitRule(), ratings.item_likes.sum() / len(ratings)
    places = ", ".join(f"{role}: {column}" for role, column in how.columns.items())
    fitting = " ".join(f"{option_name(name)} {value}" for name, value in fitting_settings(ratings).items())
    facts = {
        "read as": how.layout,
        "columns": shlex.quote(option_text(how.columns)) if how.has_named_columns else places,
        "users": f"{ratings.n_users:,}",
        "items": f"{ratings.n_items:,} ({n_titled:,} with titles, {len(catalogue.genre_names):,} genres)",
        "ratings": f"{len(ratings):,}",
        "per user": f"{len(ratings) / ratings.n_users:,.1f}",
        "per item": f"{len(ratings) / ratings.n_items:,.1f}",
        "density": f"{len(ratings) / ratings.n_users / ratings.n_items:.2%}",
        "scale": f"{scale.low:g} to {scale.high:g}",
        "hit threshold": f"{scale.hit_threshold:g} ({share_of_hits:.0%} of ratings)",
        "times": "yes" if ratings.timestamps is not None else how.time_problem or "none",
        "skipped": "; ".join(how.skipped()) or "nothing",
        "eligible users": f"{len(protocol.eligible(ratings)):,} have {protocol.min_ratings} ratings or more",
        "settings that fit": "the defaults" if protocol.fits(ratings) else fitting,
    }
    print("\n".join([ratings.name, *(f"  {name:<18} {fact}" for name, fact in facts.items() if fact)]))


@app.command("list")
def list_known() -> None:
    """List the known data sets, and where each is."""
    from icf_gym.data.known import KNOWN_SETS

    for known in KNOWN_SETS.values():
        absent = f"needs your copy of {known.layout.files}"
        if known.downloads:
            absent = f"downloaded on first use ({known.megabytes} MB)"
        print(f"{known.name:<16} {', '.join(map(str, known.local_paths())) or absent}")
    print(f"{'synthetic':<16} generated")


@app.command()
def fetch(names: Annotated[list[str], typer.Argument(help="Known data sets.")]) -> None:
    """Download and read known data sets, for use offline."""
    from icf_gym.data.known import KNOWN_SETS
    from icf_gym.data.load import load_ratings

    for name in names:
        check_choice("data set", name.lower(), KNOWN_SETS)
    for name in names:
        ratings, paths = load_ratings(name), KNOWN_SETS[name.lower()].find()
        print(f"{name}: {len(ratings):,} ratings, from {', '.join(map(str, paths))}")
