import numpy as np

from core.utils import simd


def test_exp_and_log1p_are_accurate_over_the_kernels_range():
    x = np.linspace(-22, 20, 100_001, dtype=np.float32)
    exponentials, logs = x.copy(), np.empty_like(x)
    simd.apply_exp(exponentials)
    np.testing.assert_allclose(exponentials, np.exp(x.astype(float)), rtol=2e-6)
    simd.compute_log1p(exponentials, logs)
    np.testing.assert_allclose(logs, np.log1p(exponentials.astype(float)), rtol=5e-7)


def test_a_kernel_that_cannot_be_cached_is_still_compiled():
    assert simd.compile_kernel(eval("lambda x: x + 1"))(1) == 2  # It has no source file.
