"""Small projects whose programs are simulated, and what `check` then says of them."""

import json

from tests.support.command import check

PRELUDE = """
#include <cuda.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>
#define KERNEL(name) __global__ void name(int* p) { if (p) *p = 1; }
#define EXPECT(claim) if (!(claim)) { printf("line %d: %s\\n", __LINE__, #claim); exit(3); }
// A value that no reading of the host code can know.
static int number(int n) { char text[16]; sprintf(text, "%d", n); return atoi(text); }
"""


def simulated(
    repo, source="", command="nvcc -arch=sm_90 main.cu -o app -lcuda", run="./app", devices=("h100",), rest=""
):
    build = {"command": command, "run": run, "devices": list(devices)}
    lines = [f"{key} = {json.dumps(value)}" for key, value in build.items() if value]
    repo.write(
        {
            "main.cu": PRELUDE + source,
            "boundwatch.toml": "\n".join(["[[build]]", "simulate = true", *lines, rest]),
        }
    )
    result = check(repo.path)
    assert not result["errors"], result["builds"][0]["log"]
    return result


def ended_well(result):
    simulations = result["builds"][0]["simulations"]
    assert [(it["ending"], it["last_line"], it["faults"]) for it in simulations] == [(None, "", [])] * len(
        simulations
    )
    return bool(simulations)


def launches(result, device="h100"):
    """By key, for the kernels that the simulation launched."""
    standings = (it for it in result["builds"][0]["standings"] if it["device"] == device)
    found = {it["key"]: [one for one in it["launches"] if one["source"] == "simulation"] for it in standings}
    return {key: own for key, own in found.items() if own}


def blocks(result, device="h100"):
    return {key: sorted({it["block"][0] for it in own}) for key, own in launches(result, device).items()}


def findings(result):
    """Those of simulations, by kernel."""
    own = (it for it in result["findings"] if it["evidence"] == "simulated" and it["kernel"])
    return {it["kernel"]: (it["rule"], it["severity"]) for it in own}


def gaps(result):
    return " ".join(it["message"] for it in result["findings"] if it["rule"] == "not-checked")
