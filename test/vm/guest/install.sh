#!/bin/sh
# Runs once, chrooted into the guest's root, before its disk is written.
set -eu
cd /opt/guest

rm -f /etc/hostname
mkdir -p /mnt/disk
echo "127.0.0.1 localhost" >/etc/hosts
: >/etc/resolv.conf
echo 1c09ca98649c4c7abc779cd04c96812e >/etc/machine-id

cp containerd.toml /etc/containerd/config.toml
cp update-engine.conf /usr/share/dbus-1/system.d/com.coreos.update1.conf
cp ./*.service ./*.socket /etc/systemd/system/
systemctl enable prepare.service shell.socket update-engine.service kubelet.service
# They would only compete for the emulated processor.
systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_reap.service

# Here this takes seconds, and under emulation minutes.
containerd --config /dev/null >/dev/null 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $! && sleep 0.2 || exit 1; done
ctr --connect-timeout 60s --namespace k8s.io images import images.tar
kill $!
wait
rm images.tar
