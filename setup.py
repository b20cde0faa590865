"""The required dependencies. The rest of the packaging is in pyproject.toml.

PettingZoo needs Gymnasium 1.0 from 1.24.4 on. Given the choice, pip takes the newest PettingZoo
and upgrades Gymnasium, which silently changes what a script written for 0.29 learns. No static
requirement can prevent that, so this file looks at the environment that is being installed into.
"""

import site
from importlib.metadata import distributions

from setuptools import setup

# pip's isolated build hides these folders from `sys.path`, but `site` still names them.
folders = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
old = any(found.version.startswith("0.") for found in distributions(name="gymnasium", path=folders))

setup(
    install_requires=[
        "numpy>=1.23.5",
        "gymnasium>=0.29.1",
        # The PettingZoo adapters need 1.27, but ML-Agents pins 1.15 and must install beside us.
        "pettingzoo>=1.15,<1.24.4" if old else "pettingzoo>=1.15",
        "tqdm>=4.60",
    ]
)
