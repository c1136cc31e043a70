package config

import "github.com/nestbox/nestbox/internal/policy"

type permissions = policy.Permissions

// permission returns the field of a permission with one value. Package policy says which of two values is stricter.
func permission[T comparable](at func(*permissions) *T, parse func(string) (T, error)) field {
	return into(func(c *Config) *T { return at(&c.Permissions) }, parse, func(next, now T) bool {
		return only(at, next).Within(only(at, now))
	})
}

// permissionList returns the field of a list of permissions. The items of a list either all grant something or all
// restrict something, so package policy is given a placeholder, and a workspace's item that grants is never parsed.
func permissionList[T any](at func(*permissions) *[]T, parse func(string) (T, error)) field {
	f := onto(func(c *Config) *[]T { return at(&c.Permissions) }, parse)
	if only(at, make([]T, 1)).Within(permissions{}) {
		f.tightens = func(_, _ *Config) bool { return true }
	}
	return f
}

// only returns permissions that are zero but for one field.
func only[T any](at func(*permissions) *T, value T) (p permissions) {
	*at(&p) = value
	return p
}
