package policy

import "slices"

// Clone returns permissions that share no list with p.
func (p Permissions) Clone() Permissions {
	for _, list := range []*[]string{
		&p.Network.Allow, &p.Network.Deny, &p.Network.Publish, &p.Mask, &p.Unmask, &p.Env, &p.Credentials,
		&p.Rules.Forbidden, &p.Rules.Allowlist, &p.Rules.DoubleConfirm,
	} {
		*list = slices.Clone(*list)
	}
	p.Mounts = slices.Clone(p.Mounts)
	return p
}
