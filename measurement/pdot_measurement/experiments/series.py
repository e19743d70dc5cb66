"""Runs experiments one after another into one folder."""

import dataclasses
import functools
import gc
import importlib
import resource
from collections.abc import Callable, Sequence
from pathlib import Path

from pdot_measurement.experiments import EXPERIMENTS
from pdot_measurement.experiments.bench import Bench
from pdot_measurement.experiments.identity import identify
from pdot_measurement.experiments.plan import Plan
from pdot_measurement.experiments.results import Results, is_finished, unfinished
from pdot_measurement.namespace import ClosedNamespace


def measure(names: Sequence[str], out: Path, plan: Plan, say: Callable[[str, str], None]) -> None:
    """Moves the process into a network namespace with no way out, for good.

    An experiment that `out` holds finished, under the same conditions, is not repeated.
    `say` is given an experiment and its progress; a text that ends a line is meant to stay.
    """
    chosen = identify(names, plan)
    left = unfinished(names, lambda name: is_finished(out / name, chosen[name]), say)
    namespace = ClosedNamespace()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # A collection in the middle of a run would be charged to the server as latency.
    gc.disable()
    for name in left:
        experiment = importlib.import_module(f"{__package__}.{name}")
        results = Results(out / name, chosen[name], experiment.TABLES)
        own = {each.name: plan.options.get(each.name, ()) for each in EXPERIMENTS[name].options}
        own_plan = dataclasses.replace(plan, options=own)
        experiment.run(Bench(own_plan, namespace, results, functools.partial(say, name)))
        results.finish()
        gc.collect()
        say(name, "done\n")
