"""NumPyro models as terms, and terms in NumPyro models."""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpyro
from jaxtyping import Array, ArrayLike, Scalar
from numpyro.distributions import ImproperUniform, biject_to, constraints
from numpyro.infer.util import compute_log_probs, unconstrain_fn

from gpjax_mm.inference.naming import name_of
from gpjax_mm.inference.terms import (
    AbstractTerm,
    AbstractWrapper,
    LogDensity,
    Params,
    Posterior,
    as_params,
    as_posterior,
)


class _ModelCall(eqx.Module):
    model: Callable
    args: tuple
    kwargs: dict[str, Any]

    def run(self, params: Params) -> tuple[dict[str, Scalar], dict[str, dict]]:
        """Each site's log density over its unconstrained block, and the trace."""
        log_jacobians = {}

        def value_of(site: dict) -> Array | None:
            if site["type"] != "sample" or site["is_observed"]:
                return None
            name, support = site["name"], site["fn"].support
            if support.is_discrete:
                raise ValueError(f"The latent site {name!r} is discrete; sum it out in the model.")
            transform = biject_to(support)
            value = transform(params[name])
            log_jacobians[name] = jnp.sum(transform.log_abs_det_jacobian(params[name], value))
            return value

        model = numpyro.handlers.substitute(self.model, substitute_fn=value_of)
        densities, trace = compute_log_probs(model, self.args, self.kwargs, {})
        return {name: x + log_jacobians.get(name, 0) for name, x in densities.items()}, trace


class NumPyroSites(AbstractTerm):
    """The latent sites of a model, which are its prior, or else its observed ones and factors."""

    call: _ModelCall
    latent: bool = eqx.field(static=True)

    @property
    def is_prior(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.latent

    @property
    def name(self) -> str:
        return f"{name_of(self.call.model)}_{'prior' if self.latent else 'data'}"

    def __call__(self, params: Params) -> Scalar:
        densities, trace = self.call.run(params)
        own = (x for name, x in densities.items() if trace[name]["is_observed"] != self.latent)
        return sum(own, jnp.zeros(()))


def numpyro_term(model: Callable, *args: Any, **kwargs: Any) -> Posterior:
    """The joint density of `model(*args, **kwargs)`, with one block for each latent site.

    A constrained site's block holds its unconstrained value, and the Jacobian is included.
    """
    call = _ModelCall(model, args, kwargs)
    return Posterior((NumPyroSites(call, latent=True), NumPyroSites(call, latent=False)))


@eqx.filter_jit
def constrain(posterior: LogDensity, params: Params) -> Params:
    """`params` as the posterior's NumPyro models see them, with their deterministic sites."""
    values = dict(params)
    for call in _calls(posterior):
        for name, site in call.run(params | as_posterior(posterior).fixed)[1].items():
            if name in params or site["type"] == "deterministic":
                values[name] = site["value"]
    return values


def unconstrain(posterior: LogDensity, values: Mapping[str, ArrayLike]) -> Params:
    """The parameters for these values of all latent sites; other blocks pass through."""
    constrained = as_params(values)
    params = dict(constrained)
    for call in _calls(posterior):
        params |= unconstrain_fn(call.model, call.args, call.kwargs, constrained)
    return params


def numpyro_model(posterior: LogDensity, like: Mapping[str, ArrayLike]) -> Callable[[], Params]:
    """A NumPyro model with a site for each block of `like`, and a factor for each term."""

    def model() -> Params:
        params = {}
        for name, block in as_params(like).items():
            params[name] = numpyro.sample(name, ImproperUniform(constraints.real, (), block.shape))
        for name, share in as_posterior(posterior).shares(params).items():
            numpyro.factor(f"log_density/{name}", share)
        return params

    return model


def _calls(posterior: LogDensity) -> list[_ModelCall]:
    calls = []
    for term in as_posterior(posterior).terms:
        while isinstance(term, AbstractWrapper):
            term = term.term
        if isinstance(term, NumPyroSites) and term.latent:
            calls.append(term.call)
    return calls
