import threading

import pytest

from PETCTCoSegLib import InputError
from PETCTCoSegLib.scene.jobs import Runner


def test_work_runs_beside_the_caller_and_its_result_arrives_on_the_callers_thread():
    runner, results, reported, gate = Runner(), [], threading.Event(), threading.Event()

    def work(progress):
        progress.report(0.25, "Quarter")
        reported.set()
        return gate.wait(10)

    runner.start("Start", work, lambda value: results.append((value, threading.current_thread())), pytest.fail)
    runner.poll()
    assert reported.wait(10)
    runner.poll()
    assert (runner.progress.fraction, runner.progress.text, results) == (0.25, "Quarter", [])

    gate.set()
    runner.poll(None)
    assert results == [(True, threading.current_thread())]
    assert runner.progress is None


def test_cancel_returns_at_once_and_ends_the_work():
    runner, reasons, results, started = Runner(), [], [], threading.Event()

    def endless(progress):
        started.set()
        while True:
            progress.report()

    runner.start("", endless, pytest.fail, reasons.append)
    runner.poll()
    assert started.wait(10)
    runner.cancel()
    assert reasons == ["Cancelled."]

    runner.start("", lambda _progress: "next", results.append, pytest.fail)
    runner.poll(10)
    assert results == ["next"]


def test_bad_input_is_a_reason_and_a_bug_is_raised_too():
    runner, reasons = Runner(), []

    def refuse(_progress):
        raise InputError("No uptake here.")

    runner.start("", refuse, pytest.fail, reasons.append)
    runner.poll(None)
    runner.start("", lambda _progress: 1 / 0, pytest.fail, reasons.append)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        runner.poll(None)

    assert reasons[0] == "No uptake here."
    assert "ZeroDivisionError" in reasons[1]
