"""One workload, run by every contender in turn."""

import math
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bench import contenders, machine
from bench.kinds import Workload
from bench.process import Failure, Isolated
from bench.runner import Runner, Settings


@dataclass
class Outcome:
    """A workload's figures. Each is ``None`` when a time that it needs is missing."""

    workload: Workload
    counted: bool
    seconds: dict[str, float] = field(default_factory=dict)
    faults: dict[str, tuple[str, str]] = field(default_factory=dict)  # the verdict, and why
    first_seconds: dict[str, float] = field(default_factory=dict)
    floor: float | None = None
    scratch: int | None = None

    def fastest_peer(self, ours: str) -> str | None:
        """Return the fastest of the peers that meet the precision of `ours`."""
        peers = contenders.PEERS.keys() - (set() if ours == "high" else contenders.ONLY_HIGH)
        return min(peers & self.seconds.keys(), key=self.seconds.get, default=None)

    def speedup(self, ours: str, peer: str | None) -> float | None:
        if ours in self.seconds and peer in self.seconds:
            return self.seconds[peer] / self.seconds[ours]
        return None

    def ratio(self, ours: str) -> float | None:
        return self.speedup(ours, self.fastest_peer(ours))

    def share_of_limit(self, ours: str) -> float | None:
        return self.floor / self.seconds[ours] if ours in self.seconds else None

    @property
    def failed(self) -> bool:
        return any(name in contenders.OURS for name in self.faults)


def still_racing(times: dict[str, list[float]]) -> list[str]:
    """Return who runs the next round: not a peer that has no chance of being the fastest."""
    best = {name: min(times[name]) for name in times if name in contenders.PEERS and times[name]}
    fastest = min((best[name] for name in best.keys() - contenders.ONLY_HIGH), default=math.inf)

    def hopeless(name: str) -> bool:
        return best[name] > (2 * fastest if len(times[name]) >= 2 else max(5 * fastest, 0.05))

    return [name for name in times if name not in best or not hopeless(name)]


def left_behind(first_seconds: dict[str, float]) -> list[str]:
    """Return the peers whose first call was so slow that it stands as their time."""
    peers = {name: seconds for name, seconds in first_seconds.items() if name in contenders.PEERS}
    return [name for name in peers if peers[name] > max(10 * min(peers.values()), 0.3)]


class Race:
    """Holds the contenders' processes from one workload to the next."""

    def __init__(self, names: list[str], settings: Settings) -> None:
        self.threads, self.rounds = settings.threads, settings.rounds
        self.runners = {name: Isolated(Runner, name, settings) for name in names}
        self.judge = Isolated(machine.Judge, settings.threads)

    def start(self, peak_seconds: float) -> None:
        """Import all libraries at once, and then measure the machine."""
        with ThreadPoolExecutor() as pool:
            for runner in self.runners.values():
                pool.submit(runner.call, "version")  # a failure shows again at its first workload
            self.isa = self.judge.call("isa")
        self.peak = self.judge.call("peak", peak_seconds)

    def close(self) -> None:
        for process in (self.judge, *self.runners.values()):
            process.close()

    def versions(self) -> dict[str, str]:
        started = {name: runner for name, runner in self.runners.items() if runner.process}
        return {name: runner.call("version") for name, runner in started.items()}

    def run(self, workload: Workload) -> Outcome:
        outcome = Outcome(workload, counted=not machine.runs_on_amx(workload, self.isa))
        times = {name: [] for name in self.qualify(outcome)}
        slow = left_behind(outcome.first_seconds)
        times |= {name: [outcome.first_seconds[name]] for name in slow}
        for number in range(self.rounds):
            for name in (name for name in still_racing(times) if name not in slow):
                try:
                    times[name].append(self.runners[name].call("round", number))
                except Failure as failure:
                    outcome.faults[name] = "refuses", str(failure)
                    del times[name]
        outcome.seconds = {name: statistics.median(rounds) for name, rounds in times.items()}
        return outcome

    def qualify(self, outcome: Outcome) -> list[str]:
        """Prepare every contender, and return those whose result is right."""
        workload, qualified = outcome.workload, []
        expected = self.judge.call("expected", workload)
        for name, runner in self.runners.items():
            if not contenders.enters(name, workload):
                continue
            try:
                trial = runner.call("prepare", workload, expected)
                if name in contenders.PRECISIONS:
                    outcome.scratch = max(runner.call("scratch"), outcome.scratch or 0)
            except Failure as failure:
                outcome.faults[name] = "refuses", str(failure)
                continue
            if trial.fault:
                outcome.faults[name] = "wrong", trial.fault
                continue
            qualified.append(name)
            outcome.first_seconds[name] = trial.seconds
            if name in contenders.PRECISIONS:
                outcome.floor = self.floor(workload, trial.outputs, trial.bytes_moved)
        return qualified

    def floor(self, workload: Workload, outputs: int, bytes_moved: int) -> float:
        """Return the time of the arithmetic at peak or of the bytes at copy speed, if longer."""
        peak = self.peak * machine.relative_peak(workload.dtype, self.isa)
        bandwidth = self.judge.call("bandwidth", bytes_moved)
        return max(workload.multiply_adds(outputs) / peak, bytes_moved / bandwidth)
