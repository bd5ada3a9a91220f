apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupRoot: /slipway-lab
failSwapOn: false
oomScoreAdj: 0
clusterDNS: [10.88.0.1]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /run/volume-plugins
maxPods: 250
makeIPTablesUtilChains: false

# Nothing can be pulled again, so nothing is collected or evicted.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}

# Limits would only slow pods down on a machine whose cores they all share.
cpuCFSQuota: false
kubeAPIQPS: 200
kubeAPIBurst: 400
volumeStatsAggPeriod: 10m
