// The parts of a Pod that a stand-in reads, once the API server has filled in its defaults.

export interface Pod {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    deletionGracePeriodSeconds?: number;
  };
  spec: {
    nodeName: string;
    serviceAccountName?: string;
    hostname?: string;
    subdomain?: string;
    hostNetwork?: boolean;
    hostPID?: boolean;
    shareProcessNamespace?: boolean;
    terminationGracePeriodSeconds: number;
    initContainers?: ContainerSpec[];
    containers: ContainerSpec[];
    volumes?: { name: string; emptyDir?: object; hostPath?: { path: string } }[];
  };
}

export interface ContainerSpec {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  workingDir?: string;
  env?: Variable[];
  envFrom?: { prefix?: string; secretRef?: SecretRef }[];
  ports?: { name?: string; containerPort: number }[];
  volumeMounts?: { name: string; mountPath: string; subPath?: string }[];
  readinessProbe?: Probe;
  terminationMessagePath: string;
  terminationMessagePolicy: 'File' | 'FallbackToLogsOnError';
}

export interface Variable {
  name: string;
  value?: string;
  valueFrom?: { fieldRef?: { fieldPath: string }; secretKeyRef?: SecretRef & { key: string } };
}

export interface SecretRef {
  name: string;
  optional?: boolean;
}

export interface Probe {
  exec?: { command: string[] };
  tcpSocket?: { host?: string; port: number | string };
  httpGet?: {
    scheme: string;
    host?: string;
    port: number | string;
    path: string;
    httpHeaders?: { name: string; value: string }[];
  };
  initialDelaySeconds?: number;
  periodSeconds: number;
  timeoutSeconds: number;
  successThreshold: number;
  failureThreshold: number;
}

export const podPath = ({ metadata }: Pod): string =>
  `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
