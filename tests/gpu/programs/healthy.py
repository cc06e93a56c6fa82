"""`healthy.py FRAMEWORK` does ordinary work on the GPU, during which the driver may log errors."""

import sys


def use_torch():
    import torch

    images = torch.randn(8, 3, 64, 64, device="cuda")
    torch.backends.cudnn.benchmark = True  # tries many kernels
    torch.nn.Conv2d(3, 16, 3).cuda()(images).sum().backward()
    torch.fft.fft2(images @ images)
    try:
        torch.empty(1 << 45, device="cuda")
    except torch.OutOfMemoryError:
        torch.cuda.empty_cache()
    with torch.profiler.profile() as profile:  # it needs CUPTI, which takes only one subscriber
        (images + 1).sum().item()
    assert any(each.device_type == torch.autograd.DeviceType.CUDA for each in profile.events())
    return torch.compile(lambda x: (x * 2).sum())(torch.ones(21, device="cuda")).item()


def use_cupy():
    import cupy

    matrix = cupy.random.rand(64, 64)
    cupy.fft.fft2(cupy.linalg.inv(matrix) @ matrix)
    return (cupy.ones(21) * 2).sum().item()


def use_jax():
    import jax
    import jax.numpy as jnp

    assert jax.default_backend() == "gpu"
    images = jnp.ones((8, 3, 64, 64), jnp.bfloat16)
    jax.lax.conv(images @ images, images[:, :, :3, :3], (1, 1), "SAME").block_until_ready()
    return jax.jit(lambda x: (x * 2).sum())(jnp.ones(21)).item()


print(int({"torch": use_torch, "cupy": use_cupy, "jax": use_jax}[sys.argv[1]]()))
