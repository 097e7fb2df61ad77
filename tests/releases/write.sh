#!/usr/bin/env bash
# Writes the archives beside this file with the code of earlier releases. Every face is synthetic.
#   tests/releases/write.sh 0.1 7539e88
#   tests/releases/write.sh 0.2.0 01aa3de
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
python="$here/../../.venv/bin/python"
work=$(mktemp -d)
git -C "$here/../.." archive "$2" | tar -x -C "$work"
cd "$work"
export FAIRFACE_TF_CACHE="$work/cache"

"$python" -c "from pathlib import Path; from tests import making; making.face_table(Path('in'), 48)"
"$python" -m pipelines prepare in/faces.csv data.aligned=true data.size=16 --out out/store
"$python" -m pipelines audit out/store --out out/audit
"$python" -m pipelines run configs/demo.yaml 'also={}' data.size=16 backbone.size=16 backbone.width=2 \
  train.epochs=2 diversity.shared_width=8 diversity.head_width=4 --out out/run
"$python" -m pipelines evaluate out/run/predictions.csv --groups kind --out out/report
"$python" -m pipelines predict out/run/export in/img/0.png in/img/1.png --out out/smiles.csv
tar -c --xz --owner=0 --group=0 -f "$here/$1.tar.xz" -C out .
rm -r "$work"
