from setuptools import setup

setup(name="toy", py_modules=["toy"], install_requires=["triton"])
