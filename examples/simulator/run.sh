#!/bin/sh -e
# Finds the angle that throws a ball farthest. Run it in this folder; each trial's files stay in runs/.
asktell init study.db space.toml
asktell run study.db --budget 10 --workdir 'runs/{id}' --template throw.in --result 'distance = (\S+)' -- ./solve.py throw.in
