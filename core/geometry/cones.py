"""Hyperbolic entailment cones (Ganea, Bécigneul and Hofmann, 2018), in the Poincaré ball.

An embedding is a tangent vector at the origin. The cone's apex lies in its direction, at the
hyperbolic radius r = asinh(2K) + its length, and its half-aperture ψ has sin ψ = 2K / sinh r.
So every vector has a cone. Polar coordinates need no projection into the ball, and stay accurate
near its boundary.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from core.geometry.region import RegionGeometry

MAX_LENGTH = 12.0
"""It keeps an apex about 1e-5 from the boundary of the ball."""
HEAD_OUTPUT_SCALE = 0.25
CURVE_POINT_COUNT = 48


class ConeGeometry(RegionGeometry):
    def get_embedding_width(self) -> int:
        return self.settings.box_dim

    def to_embeddings(self, head_output: Tensor) -> Tensor:
        """Embeddings begin near one unit vector, since the root's cone is at most a half-space."""
        return HEAD_OUTPUT_SCALE * head_output + self.settings.box_dim**-0.5

    def compute_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        cosines = (_get_directions(x) * _get_directions(y)).sum(-1)
        return self._compute_from_polar(self._compute_radii(x), self._compute_radii(y), cosines)

    def compute_pairwise_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        cosines = _get_directions(x) @ _get_directions(y).T
        return self._compute_from_polar(
            self._compute_radii(x)[:, None], self._compute_radii(y), cosines
        )

    def compute_indexed_log_containment(
        self, x: Tensor, y: Tensor, indices: Tensor
    ) -> tuple[Tensor, Tensor]:
        cosines = (_get_directions(x) @ _get_directions(y).T).gather(1, indices)
        y_radii = self._compute_radii(y).expand(len(x), -1).gather(1, indices)
        return self._compute_from_polar(self._compute_radii(x)[:, None], y_radii, cosines)

    def compute_log_volume(self, embeddings: Tensor) -> Tensor:
        """Every cone's volume is infinite, so cones are compared by sin ψ."""
        return self._compute_aperture_sines(self._compute_radii(embeddings)).log()

    def compute_bounds(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        axial, transverse = self._compute_cross_section(embedding)[..., None]
        axis = F.normalize(embedding, dim=-1)
        coordinates = axial * axis + transverse * (1 - axis.square()).clamp(min=0).sqrt()
        return coordinates.amin(0), coordinates.amax(0)

    def compute_outline(self, embedding: Tensor) -> tuple[list[float], list[float]]:
        axial, transverse = self._compute_cross_section(embedding)
        x, y = F.normalize(embedding, dim=-1)
        return (axial * x - transverse * y).tolist(), (axial * y + transverse * x).tolist()

    def _get_min_radius(self) -> float:
        """The cone of an apex at this radius is a half-space."""
        return math.asinh(2 * self.settings.cone_aperture)

    def _compute_radii(self, embeddings: Tensor) -> Tensor:
        lengths = embeddings.norm(dim=-1).clamp(max=MAX_LENGTH)
        return self._get_min_radius() + lengths

    def _compute_aperture_sines(self, radii: Tensor) -> Tensor:
        return 2 * self.settings.cone_aperture / radii.sinh()

    def _compute_from_polar(
        self, x_radii: Tensor, y_radii: Tensor, cosines: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`cosines` are of the angles between x and y at the origin."""
        versines = (1 - cosines).to(x_radii.dtype)
        sines = (versines * (2 - versines)).clamp(min=1e-16).sqrt()
        sinh_gaps = (x_radii - y_radii).sinh()

        def compute_log_p(radii: Tensor, apex_radii: Tensor, sinh_gaps: Tensor) -> Tensor:
            """A sigmoid of the signed distance from a point to the cone's boundary."""
            # These are sinh d cos Ξ and sinh d sin Ξ, for a point at the distance d from the apex
            # and at the angle Ξ from the axis. The distance to a side has sinh d sin(ψ - Ξ).
            axial = sinh_gaps - radii.sinh() * versines * apex_radii.cosh()
            transverse = radii.sinh() * sines
            sine = self._compute_aperture_sines(apex_radii)
            cosine = (1 - sine.square()).clamp(min=1e-6).sqrt()
            is_apex_nearest = cosine * axial + sine * transverse < 0
            sinh_distances = torch.where(
                is_apex_nearest, -axial.hypot(transverse), sine * axial - cosine * transverse
            )
            return F.logsigmoid(sinh_distances.asinh() / self.settings.cone_temperature)

        return compute_log_p(x_radii, y_radii, sinh_gaps), compute_log_p(
            y_radii, x_radii, -sinh_gaps
        )

    def _compute_cross_section(self, embedding: Tensor) -> Tensor:
        """Return a closed curve in the ball, as [axial and transverse coordinate, point].

        It is built in the Klein model, whose geodesics are straight lines.
        """
        apex = math.tanh(float(self._compute_radii(embedding)))
        inner_radius = math.tanh(self._get_min_radius())
        max_angle = math.acos(inner_radius) - math.acos(min(inner_radius / apex, 1))
        angles = torch.linspace(-max_angle, max_angle, CURVE_POINT_COUNT, dtype=torch.float64)
        arc = torch.stack([angles.cos(), angles.sin()])
        # The ball stretches the end of a side, so the points are denser there.
        fractions = 1 - torch.linspace(1, 0, CURVE_POINT_COUNT, dtype=torch.float64).square()
        start = arc.new_tensor([[apex], [0]])
        sides = start.lerp(arc[:, :1], fractions), start.lerp(arc[:, -1:], fractions.flip(0))
        points = torch.cat([sides[0], arc, sides[1]], 1)
        return (points / (1 + (1 - points.square().sum(0)).clamp(min=0).sqrt())).to(embedding)


def _get_directions(embeddings: Tensor) -> Tensor:
    """In float64, because a narrow cone depends on 1 - cosine."""
    return F.normalize(embeddings.double(), dim=-1)
