package run

import "slices"

// Allow adds a rule to the root's network, for the commands that start from now on. No agent may be at work.
func (p *Proxies) Allow(root *Agent, rule string) error {
	online, err := p.online.Allowing(rule)
	if err != nil {
		return err
	}
	p.online, root.Rights.Network.Allow = online, append(slices.Clip(root.Rights.Network.Allow), rule)
	return nil
}
