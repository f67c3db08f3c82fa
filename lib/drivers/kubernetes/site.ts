// The settings that all of one driver's pods share.

export interface Site {
  namespace: string;
  /** The cluster's DNS domain, if it is known. */
  domain?: string;
  defaultImage: string;
  /** The labels of every pod of this driver. */
  labels: Record<string, string>;
  /** Returns ten letters and digits that nobody can guess, for the name of a launch's Secret. */
  nonce(): string;
}
