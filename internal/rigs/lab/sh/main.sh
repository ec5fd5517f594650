#!/bin/bash
# Runs one of the lab's commands in its root folder. `lab` calls it there.
set -euo pipefail
shopt -s extglob inherit_errexit

SRC=$(dirname "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source-path=SCRIPTDIR/..
{
	source "$SRC/sh/settings.sh"
	source "$SRC/sh/processes.sh"
	source "$SRC/sh/install.sh"
	source "$SRC/sh/openstack.sh"
	source "$SRC/sh/dataplane.sh"
	source "$SRC/sh/sites.sh"
	source "$SRC/sh/kube.sh"
	source "$SRC/sh/cluster.sh"
	source "$SRC/sh/outside.sh"
}

load_settings
"cmd_${1//-/_}" "${@:2}"
