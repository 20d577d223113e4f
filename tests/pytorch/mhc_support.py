"""What the tests of plait.mhc share: operands, and a comparison of results and gradients."""

import torch

N, C = 4, 44  # C is no multiple of any vector


def form_b_operands(leading=(5,), n=N, channels=C, dtype=torch.float32, head=False):
    """x, hc_fn, hc_scale and hc_base."""
    torch.manual_seed(0)
    rows = n if head else n * (n + 2)
    return [
        torch.randn(*leading, n, channels).to(dtype),
        torch.randn(rows, n * channels) / (n * channels) ** 0.5,
        torch.rand(1 if head else 3) + 0.5,
        torch.randn(rows),
    ]


def leaves(tensors, dtype=None):
    return [each.detach().to(dtype or each.dtype).requires_grad_() for each in tensors]


def results_and_gradients(function, inputs, sources=None):
    """The seeds are multiples of 1/8, so that they are the same in every type."""
    results = function(*inputs)
    results = list(results) if isinstance(results, tuple) else [results]
    generator = torch.Generator().manual_seed(1)
    seeds = [(torch.randint(-16, 17, each.shape, generator=generator) / 8).to(each.dtype) for each in results]
    return results + list(torch.autograd.grad(results, sources or inputs, seeds))


def assert_near(got, wanted, tolerance=2e-5):
    """Within `tolerance` of each tensor's largest element, beside the rounding of a bf16 one."""
    assert len(got) == len(wanted)
    for number, (mine, right) in enumerate(zip(got, wanted)):
        largest = float(right.detach().abs().max()) if right.numel() else 0
        torch.testing.assert_close(
            mine.double(),
            right.double(),
            rtol=2**-8 if mine.dtype == torch.bfloat16 else 0,
            atol=tolerance * largest,
            msg=lambda text, number=number: f"tensor {number}: {text}",
        )


def assert_matches(function, reference, tensors, tolerance=2e-5):
    """Results and gradients, against the reference in f64. Gives them."""
    got = results_and_gradients(function, leaves(tensors))
    assert_near(got, results_and_gradients(reference, leaves(tensors, torch.float64)), tolerance)
    return got


def assert_equal(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=0, atol=0)
