"""The default fit through the API in a new process, timed for `speed.py`: ``EXAMPLE``."""

import itertools
import json
import statistics
import sys
import time

start = time.perf_counter()

import dwarfscope  # noqa: E402

example, fit = dwarfscope.example(sys.argv[1]), dwarfscope.fit
spectrum, marks = example.spectrum(), [time.perf_counter()]
for _ in range(4):
    result = fit(spectrum, grids="diamondback,atmo2020pp,btsettl", **example.options)
    marks.append(time.perf_counter())
chains = [entry for entry in dwarfscope.summarize(result)["fits"] if entry["method"] == "mcmc"]
assert [entry["converged"] for entry in chains] == [True] * 3
seconds = [end - begin for begin, end in itertools.pairwise(marks)]
again = statistics.median(seconds[1:])
print(json.dumps({"first": seconds[0], "whole": marks[1] - start, "again": again}))
