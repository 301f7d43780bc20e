"""The commands about data sets."""

import shlex
from typing import Annotated, Any

import numpy as np
import typer

import icf_gym
from icf_gym.cli.options import DATA, new_app, option_name, option_text, with_options
from icf_gym.errors import check_choice

app = new_app("See how a source is read, and get the known data sets.")


@app.command()
@with_options([name for name in DATA if name != "dataset"])
def describe(source: Annotated[str, typer.Argument(help="A name, path or pattern.")], **reading: Any) -> None:
    """Show how a source was read: columns, counts, scale, and a split that suits it."""
    from icf_gym.data.load import load_ratings

    ratings = load_ratings(source, **reading)
    how, scale, catalogue = ratings.reading, ratings.scale, ratings.catalogue
    n_titled = sum(title != label for title, label in zip(catalogue.titles, catalogue.index, strict=True))
    share_of_hits = ratings.item_likes.sum() / len(ratings)
    places = ", ".join(f"{role}: {column}" for role, column in how.columns.items())
    n_events, has_times = len(ratings.events), ratings.timestamps is not None
    facts = {
        "read as": how.layout,
        "columns": shlex.quote(option_text(how.columns)) if how.has_named_columns else places,
        "users": f"{ratings.n_users:,}",
        "items": f"{ratings.n_items:,} ({n_titled:,} with titles, {len(catalogue.genre_names):,} genres)",
        "ratings": f"{len(ratings):,}",
        "events": f"{n_events:,}, of which {n_events - len(ratings):,} repeat a pair" if has_times else "",
        "per user": f"{len(ratings) / ratings.n_users:,.1f}",
        "per item": f"{len(ratings) / ratings.n_items:,.1f}",
        "density": f"{len(ratings) / ratings.n_users / ratings.n_items:.2%}",
        "scale": f"{scale.low:g} to {scale.high:g}",
        "hit threshold": f"{scale.hit_threshold:g} ({share_of_hits:.0%} of ratings)",
        "times": "yes" if has_times else how.time_problem or "none",
        "merged": how.merged(),
        "skipped": "; ".join(how.skipped()) or "nothing",
    }
    facts |= _split_by_time(ratings, {"dataset": source, **reading}) or _split_by_user(ratings)
    print("\n".join([ratings.name, *(f"  {name:<18} {fact}" for name, fact in facts.items() if fact)]))


def _split_by_user(ratings: icf_gym.Ratings) -> dict[str, str]:
    from icf_gym.data.splits import SplitRule, fitting_settings

    protocol = SplitRule()
    return {
        "eligible users": f"{len(protocol.eligible(ratings)):,} have {protocol.min_ratings} ratings or more",
        "settings that fit": "the defaults" if protocol.fits(ratings) else _spelt(fitting_settings(ratings)),
    }


def _split_by_time(ratings: icf_gym.Ratings, source: dict[str, Any]) -> dict[str, str]:
    """Empty if the times don't allow one. `source` has the keywords that read the ratings."""
    from icf_gym.data.cuts import USUAL_CUT, as_date, moment_of
    from icf_gym.data.splits import SplitRule
    from icf_gym.envs.timeline import DEFAULTS, Timeline, offers_again

    if ratings.last_time is None:
        return {}
    times = np.unique(ratings.events.complete_timestamps("A split by time"))
    if len(times) < 3:  # training cuts the past again, so the past needs two
        return {}
    settings: dict[str, Any] = {"split": "time", "cut": USUAL_CUT}
    if moment_of(USUAL_CUT, ratings) < times[2]:
        settings["cut"] = as_date(times[2])
    timeline = Timeline.of(ratings, SplitRule(**settings))
    past_counts = timeline.past.user_counts[timeline.eligible(1)]
    n_showable = ratings.n_items if offers_again(timeline.past) else ratings.n_items - past_counts.max()
    horizon = max(1, min(DEFAULTS["horizon"], ratings.n_items // 2, n_showable))
    return {
        "times": f"{as_date(times[0])} to {as_date(times[-1])}",
        "eligible users": f"{len(past_counts):,} have events from {as_date(timeline.cut)} on, "
        f"of whom {np.count_nonzero(past_counts):,} are returning",
        "to compare agents": f"icf-gym compare {_spelt(source | settings | {'horizon': horizon})}",
    }


def _spelt(keywords: dict[str, Any]) -> str:
    """As options to paste. A path is taken as it is, not as a line of CSV."""
    words = []
    for name, value in keywords.items():
        words += [option_name(name), value if isinstance(value, str) else option_text(value)]
    return shlex.join(words)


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
