import { claimSubnet, type Subnet } from '../subnet.ts';

const PER_SUBNET = 254;

/** Loopback addresses that no other cluster has. None is given twice. */
export class Addresses {
  readonly #subnets: Promise<Subnet>[] = [];
  #taken = 0;

  async take(): Promise<string> {
    const index = this.#taken++;
    const subnet = await (this.#subnets[Math.floor(index / PER_SUBNET)] ??= claimSubnet());
    return subnet.address((index % PER_SUBNET) + 1);
  }

  async release(): Promise<void> {
    for (const subnet of this.#subnets) (await subnet).release();
  }
}
