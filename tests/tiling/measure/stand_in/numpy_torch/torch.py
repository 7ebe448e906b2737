"""As much of torch as a kit uses, on NumPy."""

import ml_dtypes
import numpy as np

float16, bfloat16, float32 = np.float16, ml_dtypes.bfloat16, np.float32
int8, int32, int64 = np.int8, np.int32, np.int64
manual_seed = np.random.seed


class Tensor(np.ndarray):
    def as_subclass(self, cls):
        return self.view(cls)

    def to(self, dtype):
        return self.astype(dtype)

    def float(self):
        return self.astype(float32)

    def transpose(self, first, second):
        return self.swapaxes(first, second)

    def clone(self):
        return self.copy(order="K")

    def contiguous(self):
        return self.copy(order="C")

    def is_contiguous(self):
        return self.flags.c_contiguous

    def element_size(self):
        return self.itemsize

    def data_ptr(self):
        return self.ctypes.data


def randn(*shape):
    return np.random.randn(*shape).astype(float32).view(Tensor)


def randint(*bounds_and_shape, dtype=int64):
    *bounds, shape = bounds_and_shape
    return np.random.randint(*bounds, size=shape, dtype=dtype).view(Tensor)


def tensor(values, dtype):
    return np.array(values, dtype).view(Tensor)


def stack(tensors):
    return np.stack(tensors).view(type(tensors[0]))


def cat(tensors):
    return np.concatenate(tensors).view(type(tensors[0]))


def matmul(a, b):
    return a @ b
