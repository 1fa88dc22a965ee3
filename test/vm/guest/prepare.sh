#!/bin/sh
# Runs at every boot, before containerd and the kubelet.
set -eu
number=$(sed 's/.*rota.guest=\([0-9]*\).*/\1/' /proc/cmdline)

# What booting the other partition would do.
if [ -e /var/lib/staged-version ]; then
  sed -i "s/^VERSION_ID=.*/VERSION_ID=\"$(cat /var/lib/staged-version)\"/" /usr/lib/os-release
  rm /var/lib/staged-version
fi

# The test routes to the other guests, their pods and the Services.
ip address add "10.0.$number.2/24" dev eth0
ip link set eth0 up
ip route add default via "10.0.$number.1"
sed "s/NUMBER/$number/" /opt/guest/cni.json >/etc/cni/net.d/10-pods.conflist
