"""The cases of test_operations.py: expressions, whose names choose their inputs.

| x, y, z          | tensors of one shape, (3, 4, 6) unless a test varies it, in the type under test |
| row              | one of shape (6,)                                                               |
| one              | one with no axes                                                                |
| mask             | bools like x                                                                    |
| picks            | i64 in 0..3, of shape (5,), with repeats                                        |
| spots            | i64 in 0..3, like x                                                             |
"""


def lines(text):
    return [each.strip() for line in text.splitlines() for each in line.split(";") if each.strip()]


# Element by element, and bit for bit.
EXACT = lines("""
    x + y; x - y; x * y; x / y; x + 3; x + 0.1; x - 0.1; 0.1 - x; x * 0.1; x / 3; x * -2; x + row; x * one
    one * x; x + True; torch.rsub(x, y); -x; x.abs(); x.ceil(); x.floor(); x.round(); x.trunc(); x.sign()
    x.sgn(); x.reciprocal(); x ** 2; x ** 0; x ** 1; x.clone(); x.detach(); aten.alias(x); x == y; x != y
    x < y; x <= y; x > y; x >= y; x == 1; x < 0.1; x >= -1; x > 2.5; x < 300; x == one; x.isnan(); x.isinf()
    x.isposinf(); x.isneginf(); x.isfinite(); x.nan_to_num(); x.nan_to_num(1.0, 2.0, -3.0); x.logical_and(y)
    x.logical_or(y); x.logical_xor(y); x.logical_not(); x & y; x | y; x ^ y; ~x; x & 5; x << y; x >> y; x << 3
    x >> 2; x.bitwise_left_shift(y); x.bitwise_right_shift(y); torch.where(mask, x, y)
    torch.where(mask, x, 2); torch.where(mask, 1.5, -1); x.masked_fill(mask, 2); x.masked_fill(mask, one)
    x.masked_fill(mask, -inf); x.clone().copy_(row); x.clone().fill_(3); x.clone().fill_(one)
    x.clone().zero_(); x.double(); x.float(); x.bfloat16(); x.half(); x.bool(); x.long(); x.int(); x.short()
    x.char(); x.byte(); x // nonzero(y); x % nonzero(y); x.fmod(nonzero(y)); x // 3; x % -3; 7 % nonzero(x)
    x.fmod(3); x // 0.1; x.div(nonzero(y), rounding_mode="floor"); x.div(3, rounding_mode="trunc")
    x.div(y, rounding_mode=None); aten.div.Scalar_mode(x, -2, rounding_mode="floor")
    x.div(nonzero(y), rounding_mode="trunc"); x.float() // y.float(); x.float() % y.float()
    x.float().fmod(y.float()); F.threshold(x, 1, 5); F.hardshrink(x); x.frac(); x.round(decimals=2)
    x.round(decimals=-1); x.heaviside(y); x.copysign(y); x.copysign(-1); x.signbit(); x.long() ** y.long()
    x.char() ** y.char(); 2 ** x.byte(); x.int() ** 70
""")

# Element by element. Eager mode itself gives either zero as the greater of 0.0 and -0.0.
CLOSE = lines("""
    x.maximum(y); x.minimum(y); x.fmax(y); x.fmin(y); x.relu(); F.relu6(x); F.hardtanh(x); x.clamp(1, 2)
    x.clamp(min=0.5); x.clamp(max=1); x.clamp(y, z); x.clamp(2, 1); x.clamp(min=nan); x.clamp_min(1)
    x.clamp_max(y); x.add(y, alpha=2); x.sub(y, alpha=3); 3 / x; x.addcmul(y, z, value=2)
    torch.ops.prims.fma(x * 1, y, z); x.addcdiv(y, z, value=0.5); x.lerp(y, 0.3); x.lerp(y, z); x.exp()
    x.expm1(); x.exp2(); x.log(); x.log1p(); x.log2(); x.log10(); x.sqrt(); x.rsqrt(); x.sigmoid(); x.erf()
    x.sin(); x.cos(); x.tan(); x.tanh(); x.sinh(); x.cosh(); x.asin(); x.acos(); x.atan(); x.atan2(y)
    x.asinh(); x.acosh(); x.atanh(); x ** 3; x ** 0.5; x ** -0.5; x ** -1; x ** -2; x ** 2.5; x ** 7; 2.0 ** x
    x ** (y * 1.0); x.logaddexp(y); x.hypot(y); x.logaddexp2(y); finite(x).sinc(); x.xlogy(y); x.logit()
    x.deg2rad(); x.rad2deg(); F.silu(x); F.gelu(finite(x)); F.gelu(x, approximate="tanh")
    F.leaky_relu(x, 0.2); F.hardsigmoid(x); F.hardswish(x); F.softshrink(x); F.softplus(x)
    F.softplus(x, 2, 1); F.mish(x); F.elu(x); F.elu(x * 1, 0.5, inplace=True); F.selu(x)
    torch._foreach_add([x, y], [y, z], alpha=2); torch._foreach_mul([x, row], 3)
    torch._foreach_addcdiv([x], [y], [z], [0.5]); torch._foreach_pow(2.0, [x]); torch._foreach_maximum([x], 1)
    torch._foreach_lerp([x], [y], 0.25); torch._foreach_sqrt([x, y]); F.celu(x, 2.0); F.logsigmoid(x)
    F.prelu(x, one.view(1)); aten.native_dropout_backward(x, mask, 2.0)
""")

# Elements are moved, and not changed.
MOVES = lines("""
    x.view(12, 6); x.reshape(-1); aten._reshape_alias(row, (row.numel(), 1), (1, 1)); x.reshape(2, 6, 3, 2)
    x.reshape(8, 9); x.reshape(4, 18).T.reshape(6, 12)[1:, ::5]; x.flatten(1).unflatten(1, (4, 6))
    aten._unsafe_view(x.contiguous(), (3, 24)); x[:, None]; x[:1].squeeze(); x[:1].squeeze(0)
    x[:1, :1].squeeze((0, 1)); x[0].t(); x.transpose(0, -1); x.permute(1, 2, 0); row.expand(2, 3, 6)
    x[:, :1].expand(-1, 5, -1); x[1]; x[:, -1]; x[..., 1:]; x[..., :-1]; x[..., -3:]; x[:, -9:9]; x[..., 1::2]
    x[:, 3:1]; x[1, 2, 3]; x.narrow(2, 1, 3); x.diagonal(); x.diagonal(1, 1, 2); x.diagonal(-1, 2, 0)
    x.split(4, -1); x.split([1, 3], 1); x.chunk(2, 1); x.unbind(0); torch.cat([x, y])
    torch.cat([x, y[:, :1], z[:, 1:]], 1); torch.cat([-x[..., 3:], x[..., :3]], -1)
    torch.cat([x, y[:0], mask]); torch.cat([x.flatten(), row, y.transpose(0, 1).flatten()])
    torch.stack([x, y, z], 2); torch.stack([one, one]); torch.cat([row] * 70)
    x.slice_scatter(y[:, :2], 1, 1, 3); x.slice_scatter(y[..., :2], 2, -5, None, 3)
    x.select_scatter(y[0], 0, -1); x.diagonal_scatter(y[..., 0], 1, 1, 2); x.diag_embed(); F.pad(x, (1, 2))
    F.pad(x, (2, -1, -1, 1), value=3); F.pad(x[:0], (0, 0, 0, 0, 1, 1)); x.flip(0, 2); x.roll(2, -1)
    x.roll((1, -5), (0, 1)); x.roll(7); x.repeat(2, 1, 3, 2); x.repeat_interleave(2, 1); x.tril(); x.triu(1)
    x.tril(-2); F.pad(x, (2, 3), "reflect"); F.pad(x, (0, 1, 3, 0), "reflect")
    F.pad(x[None], (1,) * 6, "reflect"); F.pad(x, (2, 7), "replicate"); F.pad(x, (0, 1, 3, 0), "replicate")
    F.pad(x[None], (1,) * 6, "replicate"); F.pad(x, (2, 1), "circular"); x.rot90()
    F.pixel_shuffle(x.transpose(0, 1), 2); F.pixel_unshuffle(x, 2); torch.zeros_like(x); torch.ones_like(x)
    torch.full_like(x, 2); x.new_zeros(2); x.new_ones(2, 3); x.new_full((2,), 7)
    torch.zeros(3, dtype=x.dtype); torch.ones(3, dtype=x.dtype); torch.empty_permuted((2, 3), (1, 0)).zero_()
    torch.eye(3, dtype=x.dtype); torch.eye(2, 4, dtype=x.dtype); torch.arange(5, dtype=x.dtype)
    torch.arange(2, 7, dtype=x.dtype); torch.arange(9, 1, -3, dtype=x.dtype); torch.arange(0, 1, 0.125)
    torch.empty_like(x).fill_(1); torch.tensor([1, 2, 3], dtype=x.dtype); x * torch.tensor(2); x[picks]
    x[:, picks - 4]; x[picks, picks]; x[picks, :, picks[:, None]]; x[:, spots, picks[:1]]
    x[..., 1:][..., picks.int()]; x[:1][picks * 0]; x[picks[:0]]; row.expand(3, 6)[picks]
    aten._unsafe_index(x, [None, picks]); F.embedding(spots, x[0]); F.embedding(picks, x[0], padding_idx=1)
    F.embedding(picks, x[0], scale_grad_by_freq=True); x.index_select(1, picks); x.index_select(-1, picks[0])
    one.index_select(0, picks[:1] * 0); x.gather(1, spots); x.gather(2, spots[:2, :3, :1])
    x.gather(0, picks[:, None, None].expand(5, 4, 6)); x.scatter(2, spots, 1); x.scatter(1, spots[:, :1], y)
    x.scatter(1, spots[:, :1], 2); x.index_fill(1, picks - 4, 2); x.index_fill(2, picks, one)
    x.index_put((mask,), one); x.index_put((picks, picks), one); F.one_hot(picks, 4)
    x.new_empty_strided((2, 3), (1, 2)).fill_(1); x.scatter(1, spots, y); x.scatter(2, spots[:2], 1)
    torch.ops.prims.convert_element_type(x, torch.int8)
""")

# Elements are combined.
SUMS = lines("""
    x.sum(); x.sum(1); x.sum((0, -1), keepdim=True); x.sum(0, dtype=torch.float64); one.sum(0)
    x[:, :0].sum(1); x[:, :1].sum(1); x.mean(); x.mean(-1, keepdim=True); x[:, :0].mean(1); x.prod(1)
    row.prod(); x.nansum(1); x.count_nonzero(); x.count_nonzero((0, 1)); x.amax(1); x.amin((0, 2)); x.max()
    x.min(); x.max(1); x.min(-1, keepdim=True); x.aminmax(dim=1); one.max(0); x.argmax(); x.argmax(1)
    x.argmin(-1, keepdim=True); x[:0].argmin(1); x.any(); x.any(1); x.any((0, 1)); x.all(); x.all(2)
    x.all((0, 2)); x[:, :0].all(1); x.var(); x.var(1, correction=0); x.std((0, 2), keepdim=True)
    torch.var_mean(finite(x), 2); torch.std_mean(finite(x), 0); x[:, :1].var(1); x.logsumexp(1)
    x.logsumexp((0, 2), keepdim=True); torch._foreach_norm([x, row]); x.norm(); x.norm(1, 0); x.norm(inf, 1)
    x.norm(-inf, 1); x.norm(0, 1); x.norm(3, 2); x.flatten().cumprod(0); x.repeat(1, 4, 1).cumsum(1)
    x.cumsum(-1); x.cumsum(0); x.flatten().cumsum(0); one.cumsum(0); x[0].trace(); x.unfold(2, 3, 2)
    torch.linspace(0, 1, 5); x.softmax(-1); x.softmax(0); x.log_softmax(1); aten._safe_softmax(x, 2)
    one.softmax(0); F.normalize(x); F.glu(x); F.layer_norm(x, (6,)); F.layer_norm(x, (6,), row, -row)
    F.layer_norm(x, (4, 6), y[0], eps=0.1); F.layer_norm(x, (6,), None, row); F.rms_norm(x, (6,), row, 1e-5)
    F.group_norm(x, 2, row[:4], row[2:]); F.instance_norm(x); F.group_norm(x[0], 3)
    F.batch_norm(x.tanh(), None, None, row[:4].tanh(), row[2:], training=True)
    F.batch_norm(x, y[0, :, 0].detach(), z[0, :, 0].detach().exp()); F.mse_loss(x, y)
    F.mse_loss(x, y, reduction="none"); F.l1_loss(x, y); F.smooth_l1_loss(x, y, beta=0.5)
    F.smooth_l1_loss(x, y, reduction="sum")
    F.binary_cross_entropy(chance(x), chance(y.detach()), row.detach()); F.huber_loss(x, y, delta=0.7)
    F.binary_cross_entropy_with_logits(x, y.sigmoid()); F.soft_margin_loss(x, y.detach())
    F.cross_entropy(x[0], picks[:4]); F.cross_entropy(x[0], picks[:4], ignore_index=1)
    F.cross_entropy(x[0], picks[:4] * 0 - 100)
    F.cross_entropy(x[0], picks[:4], row.detach().abs(), reduction="none", ignore_index=1)
    F.cross_entropy(row, picks[0]); F.cross_entropy(x[0], picks[:4], row.detach().abs(), label_smoothing=0.1)
    F.nll_loss(x, spots[:, 0], reduction="sum"); F.nll_loss(x, spots[:, 0], reduction="none")
    F.nll_loss(row, picks[0], reduction="none"); F.cross_entropy(x[0, :0], picks[:0])
    x.index_add(1, picks[:4], y); x.index_add(2, picks, y[..., :5], alpha=2); x.scatter_add(1, spots, y)
    x.scatter_add(2, spots[:2, :3], y); x.scatter_add(0, picks[:3, None, None].expand(3, 4, 6), y)
    x.index_put((picks - 3, picks), row, True); x.index_put((mask,), one, True); x[0] @ y[0].T; x @ y.mT
    x @ row; row @ row; torch.vdot(row, row); x[0, :, :0] @ y[0, :0]; x[0, :1] @ y[0, :1].T
    F.linear(x, y[0], row[:4]); torch.addmm(z[0, :, :4], x[0], y[0].T, beta=0, alpha=2)
    torch.baddbmm(row[:4], x, y.mT, beta=3); torch.addmv(y[0, :, 0], x[0], row)
    torch.addr(x[0], row[:4], row); torch.linalg.cross(x, y, dim=0); torch.einsum("bic,bjc->bij", x, y)
""")
