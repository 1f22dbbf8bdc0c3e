import pytest
import torch
from hedgerow.core.memory import allocate


@pytest.mark.parametrize("shape", [(0, 5), (3,), (3, 400_001)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_allocated_tensor_is_as_torch_would_make_it(shape, dtype):
    tensor = allocate(*shape, like=torch.empty(0, dtype=dtype))
    assert (tensor.shape, tensor.dtype, tensor.data_ptr() % 64) == (shape, dtype, 0)
    assert tensor.is_contiguous()
    assert tensor.fill_(1).sum() == tensor.numel()
