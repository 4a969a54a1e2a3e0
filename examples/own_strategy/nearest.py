"""Hard negatives: compare each target with the senses that the encoder finds most similar."""

import numpy as np
from pydantic import Field

from core.config.registry import SettingsModel
from core.training.strategies import Strategy


class NearestNegatives(Strategy):
    class ExtraSettings(SettingsModel):
        cosine_noise: float = Field(0.05, ge=0)
        """The standard deviation of the noise on each cosine, which varies the choice."""

    def choose_senses(self, targets, count, rng):
        cosines = self.vectors[targets] @ self.vectors.T
        cosines += rng.normal(0, self.settings.cosine_noise, cosines.shape)
        return np.argsort(-cosines, axis=1)[:, :count]
