from collectors.facts.launch import Launch
from collectors.hardware.devices import find_device
from collectors.probe.protocol import Answer, Trial
from collectors.probe.session import Session
from collectors.probe.trials import outcome_of, trial_for
from collectors.processes import python_command
from tests.support.figures import kernel

H100 = find_device("h100")


def errors_of(*symbols):
    session = Session(python_command("tests.collectors.probe.misbehaving_child"), trial_seconds=3)
    try:
        return [
            it.error
            for it in session.run(bytes(1 << 20), [Trial(it, (1, 1, 1), (1, 1, 1)) for it in symbols])
        ]
    finally:
        session.close()


def test_one_kernels_crash_hang_or_fault_does_not_cost_the_others_their_results():
    assert errors_of("a", "crash", "b", "hang", "c", "fault", "d") == [
        *(None, "the probe crashed", None, "the probe gave no answer in 3 s"),
        *(None, "faulted", None),
    ]


def test_a_gpu_that_keeps_failing_is_given_up():
    assert errors_of("crash1", "crash2", "crash3", "a", "b")[3:] == ["the GPU stopped answering"] * 2


def test_a_kernel_with_no_known_launch_is_tried_at_its_largest_block():
    assert trial_for(kernel(registers=76), None, H100).block == (768, 1, 1)
    assert trial_for(kernel(launch_bound=500, cluster=(2, 2, 1)), None, H100).grid == (2, 2, 1)


def test_a_huge_legal_grid_is_cut_down_and_an_illegal_one_is_not():
    def grid(*shape):
        return trial_for(kernel(), Launch(block=(32, 1, 1), grid=shape), H100).grid

    assert grid(2**31 - 1, 65535, 9) == (1, 65535, 1)
    assert grid(10**6, 65536, 1) == (10**6, 65536, 1)


def test_a_full_gpu_is_no_refusal_unless_the_stack_explains_it():
    def result(it):
        return outcome_of(
            0, it, None, trial_for(it, None, H100), Answer("CUDA_ERROR_OUT_OF_MEMORY"), H100
        ).result

    assert (result(kernel(stack_bytes=4096)), result(kernel(stack_bytes=400_000))) == (
        "inconclusive",
        "refused",
    )
