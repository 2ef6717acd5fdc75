from setuptools import setup

setup(name="toy", py_modules=["toy"], extras_require={"cuda": ["triton"]})
