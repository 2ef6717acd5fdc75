"""A worker of an earlier release refuses a whole config for one device that its catalogue lacks."""

import tomllib

import pytest

from collectors.config.older import config_in_format
from collectors.config.parse import parse_config


def config(devices):
    listed = f"devices = {devices!r}\n"
    return f'[[build]]\ncommand = "make"\n{listed}[[budget]]\nkernel = "k"\nregisters = 64\n{listed}'


def test_a_new_product_is_described_and_a_drivers_name_is_replaced():
    text = config(["NVIDIA H800 PCIe, t4", "NVIDIA A100-SXM4-80GB"])

    older = config_in_format(text, 1)

    document = tomllib.loads(older)
    assert document["build"][0]["devices"] == document["budget"][0]["devices"] == ["h800-pcie", "t4", "a100"]
    assert document["device"] == [{"name": "h800-pcie", "arch": "sm_90", "sm_count": 114, "memory_gib": 80}]
    assert parse_config(older).builds == parse_config(text).builds


def test_a_new_architecture_is_described_by_an_earlier_one_and_its_own_limits():
    (device,) = tomllib.loads(config_in_format(config(["gfx1250"]), 1))["device"]
    assert (device["like"], device["limits"]["shared_per_block"]) == ("gfx1200", 327680)
    assert "whole_cus" not in device["limits"]


@pytest.mark.parametrize("devices", [["H100", 8.6, "gfx90a:xnack+"], ["no-such-card"], [[1]]])
def test_devices_that_it_knows_or_that_nobody_does_are_left_as_written(devices):
    assert config_in_format(config(devices), 1) == config(devices)
