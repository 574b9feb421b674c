from dataclasses import replace

import pytest

from tf_tutorials import ConfigError
from tf_tutorials.configs import Bayesian, Convnet, Housing, Logistic, Sentiment


def test_preset_argument_applies_original_values():
    assert Logistic(preset="original").decay_rate == 1.0
    assert Housing(preset="original").penalise_bias
    assert Bayesian(preset="original").chains == 1
    config = Sentiment(preset="original")
    assert (config.scoring, config.shuffle, config.batch_size) == ("freq", False, 1)


def test_explicit_setting_overrides_preset():
    config = Sentiment(preset="original", shuffle=True, epochs=5)
    assert config.get_changed_options() == {"epochs": 5, "shuffle": True}
    assert replace(config, seed=1).shuffle


def test_replace_with_preset_applies_original_values():
    assert replace(Logistic(epochs=9), preset="original") == Logistic.original(epochs=9)


@pytest.mark.parametrize(
    ("config_class", "preset", "message"),
    [(Logistic, "orginal", "one of default, original"), (Convnet, "original", "no original")],
)
def test_config_rejects_unknown_preset(config_class, preset, message):
    with pytest.raises(ConfigError, match=message):
        config_class(preset=preset)
