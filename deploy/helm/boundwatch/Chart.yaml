apiVersion: v2
name: boundwatch
description: Catches GPU launch-bound regressions in CI
type: application
version: 0.1.0
appVersion: 0.1.0
