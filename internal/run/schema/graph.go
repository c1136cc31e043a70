package schema

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// graph is a schema's subschemas, and which applies which. It finds the faults that the validator would meet only with
// an answer in hand, and one of which would overflow its stack.
type graph struct {
	// nodes are by their fragments, such as #/properties/name.
	nodes map[string]*node
	// usesDraft7 is set by a keyword whose form later drafts ignore.
	usesDraft7 bool
}

type node struct {
	*jsonschema.Schema
	// same are applied to the value that this node is applied to, and inner to its items or properties.
	same, inner []*node
}

func newGraph(root *jsonschema.Schema) (*graph, error) {
	g, id := &graph{nodes: map[string]*node{}}, strings.TrimSuffix(root.ID, "#")
	g.add("#", root)
	fragments := slices.Sorted(maps.Keys(g.nodes))
	targets := maps.Clone(g.nodes)
	for _, n := range g.nodes {
		if n.Anchor != "" {
			targets["#"+n.Anchor] = n
		}
		// Without a base of its own, a reference means to the validator what it means here.
		n.ID = ""
	}
	for _, fragment := range fragments {
		if err := g.nodes[fragment].link(targets, id); err != nil {
			return nil, fmt.Errorf("the schema is not valid at %s: %w", fragment, err)
		}
	}
	done := map[*node]bool{}
	for _, fragment := range fragments {
		if g.nodes[fragment].loops(done) {
			return nil, fmt.Errorf("the schema is not valid at %s: its $ref leads in a circle", fragment)
		}
	}
	return g, nil
}

func (g *graph) add(fragment string, s *jsonschema.Schema) *node {
	n := &node{Schema: s}
	g.nodes[fragment] = n
	g.usesDraft7 = g.usesDraft7 || s.ItemsArray != nil || s.DependencySchemas != nil || s.DependencyStrings != nil
	one := func(to *[]*node, keyword string, sub *jsonschema.Schema) {
		if sub != nil {
			*to = append(*to, g.add(fragment+"/"+keyword, sub))
		}
	}
	list := func(to *[]*node, keyword string, subs []*jsonschema.Schema) {
		for i, sub := range subs {
			one(to, keyword+"/"+strconv.Itoa(i), sub)
		}
	}
	named := func(to *[]*node, keyword string, subs map[string]*jsonschema.Schema) {
		for name, sub := range subs {
			one(to, keyword+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(name), sub)
		}
	}
	list(&n.same, "allOf", s.AllOf)
	list(&n.same, "anyOf", s.AnyOf)
	list(&n.same, "oneOf", s.OneOf)
	one(&n.same, "not", s.Not)
	one(&n.same, "if", s.If)
	one(&n.same, "then", s.Then)
	one(&n.same, "else", s.Else)
	named(&n.same, "dependentSchemas", s.DependentSchemas)
	named(&n.same, "dependencies", s.DependencySchemas)

	named(&n.inner, "properties", s.Properties)
	named(&n.inner, "patternProperties", s.PatternProperties)
	one(&n.inner, "additionalProperties", s.AdditionalProperties)
	one(&n.inner, "unevaluatedProperties", s.UnevaluatedProperties)
	one(&n.inner, "propertyNames", s.PropertyNames)
	one(&n.inner, "items", s.Items)
	list(&n.inner, "items", s.ItemsArray)
	list(&n.inner, "prefixItems", s.PrefixItems)
	one(&n.inner, "additionalItems", s.AdditionalItems)
	one(&n.inner, "unevaluatedItems", s.UnevaluatedItems)
	one(&n.inner, "contains", s.Contains)

	var unapplied []*node
	named(&unapplied, "$defs", s.Defs)
	named(&unapplied, "definitions", s.Definitions)
	return n
}

// link checks a node's own keywords, and follows its reference. id is the root's $id.
func (n *node) link(targets map[string]*node, id string) error {
	types := []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	for _, name := range append(slices.Clone(n.Types), n.Type) {
		if name != "" && !slices.Contains(types, name) {
			return fmt.Errorf("there is no type %q; use one of %s", name, strings.Join(types, ", "))
		}
	}
	if _, recursive := n.Extra["$recursiveRef"]; recursive || n.DynamicRef != "" {
		return errors.New("dynamic references are not supported; use $ref")
	}
	if n.Ref == "" {
		return nil
	}
	n.Ref = strings.TrimPrefix(n.Ref, id)
	if !strings.HasPrefix(n.Ref, "#") {
		return fmt.Errorf("the $ref %q is outside the file, and nestbox fetches nothing; copy it under $defs", n.Ref)
	}
	fragment, _ := url.PathUnescape(n.Ref)
	target := targets[fragment]
	if target == nil {
		return fmt.Errorf("the $ref %q names nothing in the file", n.Ref)
	}
	n.same = append(n.same, target)
	return nil
}

// loops reports whether a node leads to one that is applied to the same value without end. done holds false for the
// nodes on the way here, and true for those that are known not to.
func (n *node) loops(done map[*node]bool) bool {
	if finished, seen := done[n]; seen {
		return !finished
	}
	done[n] = false
	done[n] = !slices.ContainsFunc(n.same, func(next *node) bool { return next.loops(done) })
	return !done[n]
}

// expandsWithin reports whether the root has at most limit nodes when every reference is written out.
func (g *graph) expandsWithin(limit int) bool {
	queue := []*node{g.nodes["#"]}
	for i := 0; i < len(queue) && len(queue) <= limit; i++ {
		queue = append(append(queue, queue[i].same...), queue[i].inner...)
	}
	return len(queue) <= limit
}
