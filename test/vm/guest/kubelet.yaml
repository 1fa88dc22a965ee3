apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
makeIPTablesUtilChains: false
# An emulated processor is slow.
runtimeRequestTimeout: 10m
localStorageCapacityIsolation: false
volumeStatsAggPeriod: -1s
