#!/bin/sh
# Runs at every boot, before the kubelet.
set -eu

# What booting the other partition would do.
if [ -e /var/lib/staged-version ]; then
  sed -i "s/^VERSION_ID=.*/VERSION_ID=\"$(cat /var/lib/staged-version)\"/" /usr/lib/os-release
  rm /var/lib/staged-version
fi

# QEMU's user network, where 10.0.2.2 is the test's loopback.
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
ip route add default via 10.0.2.2

# What kube-proxy would do for the `kubernetes` Service.
for chain in OUTPUT PREROUTING; do
  iptables -t nat -A $chain -p tcp -d 10.96.0.1 --dport 443 -j DNAT --to "10.0.2.2:$(cat /opt/guest/api-port)"
done
