"""A backward pass in which each non-linear operation has the slope of its secant, so that changes add up exactly.

This is the rescale rule of DeepLIFT (Shrikumar and others, 2017). A batch holds its rows once for each level of a path,
the lowest first. The gradient that comes back in one level's rows is that of the step up to the next.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_ACTIVATIONS = {"gelu", "hardswish", "hardtanh", "leaky_relu", "mish", "prelu", "relu", "sigmoid", "silu", "softplus"}
_OF_ONE_NUMBER = _ACTIVATIONS | {"clip", "erf", "expm1", "min", "pow", "rsqrt", "sqrt", "square", "tanh"}
_VANISHING = 1e-4  # of a number; across a smaller change, a secant is mostly rounding


@dataclass(frozen=True)
class Levels:
    """The ends of some `steps`. `with_gradient` adds a step of no length at the top, whose slopes are derivatives."""

    steps: int
    with_gradient: bool = False

    def __len__(self) -> int:
        return self.steps + 1

    def heights(self, device: torch.device) -> Tensor:
        return torch.linspace(0, 1, len(self), device=device)

    def ends(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The lower and the upper end of every step."""
        rows = len(values) // len(self)
        if self.with_gradient:
            return values, torch.cat([values[rows:], values[-rows:]])
        return values[:-rows], values[rows:]

    def mean(self, values: Tensor) -> Tensor:
        return torch.lerp(*self.ends(values.detach()), 0.5)

    def slope(self, function: Callable[[Tensor], Tensor], inputs: Tensor, outputs: Tensor) -> Tensor:
        """Of a function of one number, over every step."""
        (lower, upper), (before, after) = self.ends(inputs), self.ends(outputs)
        change = upper - lower
        slope = (after - before).div_(change)
        vanishing = (change.abs_() <= lower.abs().mul_(_VANISHING)).nonzero(as_tuple=True)
        with torch.enable_grad():
            points = lower[vanishing].requires_grad_()
            slope[vanishing] = torch.autograd.grad(function(points).sum(), points)[0]
        return slope

    def logarithmic_mean(self, chances: Tensor, logarithms: Tensor) -> Tensor:
        """Δp / Δlog p over every step, in a form that holds where p doesn't change or is 0."""
        fall = torch.sub(*self.ends(logarithms)).abs_().clamp_(min=1e-12).neg_()
        return fall.expm1().div_(fall).mul_(torch.maximum(*self.ends(chances)))

    def through_softmax(self, gradient: Tensor, chances: Tensor, logarithms: Tensor) -> Tensor:
        """The gradient in the logits, from that in their softmax."""
        means = self.logarithmic_mean(chances, logarithms)
        weighted = means * gradient
        return weighted.addcmul_(means, weighted.sum(dim=-1, keepdim=True) / means.sum(dim=-1, keepdim=True), value=-1)


class Secants(TorchFunctionMode):
    """Gives those rules to what runs inside it. A mode belongs to its thread, and leaves nothing on the model.

    Functions and products come out in float32, since half precision can overflow inside an activation.
    """

    def __init__(self, levels: Levels) -> None:
        super().__init__()
        self._levels = levels

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        name, keywords = function.__name__, keywords or {}
        varying = [isinstance(argument, Tensor) and argument.requires_grad for argument in arguments]
        if not (any(varying) and torch.is_grad_enabled()):
            return function(*arguments, **keywords)
        if name in _OF_ONE_NUMBER:
            others = [other.float() if isinstance(other, Tensor) else other for other in arguments[1:]]
            return self._of_one_number(lambda inputs: function(inputs, *others, **keywords), arguments[0])
        if name == "mul" and all(varying):
            return self._product(*arguments)
        if name == "gt":  # xIELU chooses between two curves by its input's sign
            return self._of_one_number(lambda inputs: (inputs - arguments[1]).sign().relu(), arguments[0])
        if name == "where" and varying[0]:
            return arguments[2] + self._product(arguments[0], arguments[1] - arguments[2])
        if name == "addmm":  # GPT-2's linear layers
            return _linear(arguments[1], arguments[2].T, arguments[0])
        rules: dict[str, Any] = {"linear": _linear, "layer_norm": self._layer_norm, "logsumexp": self._log_sum_exp}
        return rules.get(name, function)(*arguments, **keywords)

    def _of_one_number(self, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        points = inputs.detach().float()
        outputs = function(points)
        return _sloped(outputs, [inputs], [self._levels.slope(function, points, outputs)])

    def _product(self, *factors: Tensor) -> Tensor:
        first, second = (factor.detach().float() for factor in factors)
        return _sloped(first * second, factors, [self._levels.mean(second), self._levels.mean(first)])

    def _layer_norm(self, inputs: Tensor, shape: Any, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
        """The centred input times its scale, which is the rsqrt of its mean square."""
        points = inputs.detach().float()
        centred = points - points.mean(dim=-1, keepdim=True)
        scales = (centred.square().mean(dim=-1, keepdim=True) + eps).rsqrt()
        centre, scale = self._levels.mean(centred), self._levels.mean(scales)
        rsqrt_slope = torch.mul(*self._levels.ends(scales)).square() / (-2 * scale)

        def rule(gradient: Tensor) -> list[Tensor]:
            in_normed = gradient[: len(scale)].float() * (1 if weight is None else weight)
            in_scale = (in_normed * centre).mean(dim=-1, keepdim=True)
            in_centred = in_normed.mul_(scale).addcmul_(centre, 2 * rsqrt_slope * in_scale)
            in_inputs = in_centred.sub_(in_centred.mean(dim=-1, keepdim=True))
            return [torch.cat([in_inputs, torch.zeros_like(gradient[len(scale) :])])]

        given = points if weight is None else points.to(weight.dtype)
        return with_rule(torch.nn.functional.layer_norm(given, shape, weight, bias, eps), [inputs], rule)

    def _log_sum_exp(self, logits: Tensor, dim: int) -> Tensor:
        logarithms = logits.detach().log_softmax(dim)
        means = self._levels.logarithmic_mean(logarithms.exp(), logarithms)
        total = logits.detach().logsumexp(dim, keepdim=True)
        return _sloped(total, [logits], [means / means.sum(dim, keepdim=True)]).squeeze(dim)


def with_rule(outputs: Tensor, inputs: Sequence[Tensor | None], rule: Callable[[Tensor], Sequence[Any]]) -> Tensor:
    """`outputs`, whose gradient `rule` turns into those of the `inputs`.

    A rule must not hold on to anything made from the outputs, since no collector frees a circle through the graph.
    """
    ruled: Tensor = _Ruled.apply([outputs], rule, *inputs)  # type: ignore[no-untyped-call,unused-ignore]
    return ruled


class _Ruled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: list[Tensor], rule: Any, *_: Any) -> Tensor:
        context.rule = rule
        return outputs[0]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Any, ...]:
        return None, None, *context.rule(*gradients)


def _sloped(outputs: Tensor, inputs: Sequence[Tensor], slopes: Sequence[Tensor]) -> Tensor:
    def times(gradient: Tensor, slope: Tensor) -> Tensor:
        product = slope.new_empty(len(gradient), *torch.broadcast_shapes(gradient.shape[1:], slope.shape[1:]))
        torch.mul(gradient[: len(slope)], slope, out=product[: len(slope)])
        product[len(slope) :] = 0
        return product

    return with_rule(outputs, inputs, lambda gradient: [times(gradient, slope) for slope in slopes])


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Its backward pass skips the tokens that get no gradient: the top level's, padding, and most of the last layer."""

    def rule(gradient: Tensor) -> list[Tensor]:
        tokens = gradient.flatten(end_dim=-2)
        reached = torch.linalg.vector_norm(tokens, dim=-1).nonzero().flatten()
        back = tokens.new_zeros(len(tokens), weight.size(1))
        return [back.index_copy_(0, reached, tokens.index_select(0, reached) @ weight).view(*gradient.shape[:-1], -1)]

    return with_rule(torch.nn.functional.linear(inputs.detach().to(weight.dtype), weight, bias), [inputs], rule)
