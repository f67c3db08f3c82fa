// The files that containerd, its CNI plugins and the kubelet read. Paths are as the node sees them.
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ControlPlane } from '../control-plane.ts';
import type { Bridge } from './private-network.ts';

/** Where Debian puts them. */
export const CNI_PLUGINS = '/usr/lib/cni';
/** Where boot.sh mounts the node's folder. */
const NODE = '/run/node';

const CONTAINERD = `version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/run/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/busybox:1"
  disable_apparmor = true
  # Root in a container may lack the right to lower a score.
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "${CNI_PLUGINS}"
  conf_dir = "${NODE}/cni"
`;

const network = ({ name, address, subnet }: Bridge): object => ({
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      bridge: name,
      ipam: {
        type: 'host-local',
        ranges: [[{ subnet, gateway: address }]],
        routes: [{ dst: '0.0.0.0/0', gw: address }],
      },
    },
  ],
});

/** All that governs timing is left at its default, as the benchmarks measure it. */
const kubelet = ({ address }: Bridge): object => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  address,
  readOnlyPort: 0,
  healthzPort: 0,
  tlsCertFile: `${NODE}/serving.crt`,
  tlsPrivateKeyFile: `${NODE}/serving.key`,
  authentication: { x509: { clientCAFile: `${NODE}/ca.crt` }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  cgroupDriver: 'cgroupfs',
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  // It then fails, where it would otherwise rewrite the machine's sysctls.
  protectKernelDefaults: true,
  makeIPTablesUtilChains: false,
  failSwapOn: false,
  oomScoreAdj: 0,
  resolvConf: '',
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
  // A full disk must not cost it the images, which it could not pull again, nor evict its pods.
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'memory.available': '100Mi' },
});

export function writeSettings(dir: string, bridge: Bridge, plane: ControlPlane): void {
  mkdirSync(join(dir, 'cni'));
  writeFileSync(join(dir, 'cni/pods.conflist'), JSON.stringify(network(bridge)));
  writeFileSync(join(dir, 'containerd.toml'), CONTAINERD);
  writeFileSync(join(dir, 'kubelet.json'), JSON.stringify(kubelet(bridge)));
  const { certFile, keyFile } = plane.authority.server(bridge.address);
  copyFileSync(certFile, join(dir, 'serving.crt'));
  copyFileSync(keyFile, join(dir, 'serving.key'));
  copyFileSync(plane.authority.root.certFile, join(dir, 'ca.crt'));
  copyFileSync(plane.kubeconfig, join(dir, 'kubeconfig'));
}
