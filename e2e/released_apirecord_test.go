package e2e

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

func TestRecordAPI(t *testing.T) {
	requireRelease(t)
	release := compiledPackages(t, *releaseSource)
	api := declarations{}
	for _, path := range publicPackages {
		pkg, err := release.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				api.add(object)
			}
		}
	}
	archive := txtar.Archive{Comment: []byte("The released Go API, written by scripts/record-release.\n")}
	for _, path := range slices.Sorted(maps.Keys(api)) {
		source, err := format.Source([]byte(api[path].source()))
		check(t, err)
		archive.Files = append(archive.Files, txtar.File{Name: path, Data: source})
	}
	check(t, os.WriteFile(apiFile, txtar.Format(&archive), 0o644))
}

// declarations holds a stub for each of the module's packages that the API leads to, by import path.
type declarations map[string]*stub

// stub is the source of a package without its bodies and unexported fields.
type stub struct {
	api     declarations
	pkg     *types.Package
	imports map[string]bool
	byName  map[string]string
}

// add declares an object, and the module's types that it refers to.
func (api declarations) add(object types.Object) {
	pkg := object.Pkg()
	if pkg == nil || !within(pkg.Path(), module) {
		return
	}
	if api[pkg.Path()] == nil {
		api[pkg.Path()] = &stub{api: api, pkg: pkg, imports: map[string]bool{}, byName: map[string]string{}}
	}
	s := api[pkg.Path()]
	if _, added := s.byName[object.Name()]; !added {
		// A type may refer to itself.
		s.byName[object.Name()] = ""
		s.byName[object.Name()] = s.declare(object)
	}
}

func (s *stub) source() string {
	text := "package " + s.pkg.Name() + "\n"
	for _, path := range slices.Sorted(maps.Keys(s.imports)) {
		text += fmt.Sprintf("import %q\n", path)
	}
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		text += s.byName[name] + "\n"
	}
	return text
}

func (s *stub) declare(object types.Object) string {
	name, typ := object.Name(), object.Type()
	switch object := object.(type) {
	case *types.Const:
		if strings.HasPrefix(typ.String(), "untyped ") {
			return fmt.Sprintf("const %s = %s", name, object.Val().ExactString())
		}
		return fmt.Sprintf("const %s %s = %s", name, s.spell(typ), object.Val().ExactString())
	case *types.Var:
		return fmt.Sprintf("var %s %s", name, s.spell(typ))
	case *types.Func:
		return "func " + name + strings.TrimPrefix(s.spell(typ), "func")
	}
	if alias, ok := typ.(*types.Alias); ok {
		return fmt.Sprintf("type %s = %s", name, s.spell(alias.Rhs()))
	}
	text := fmt.Sprintf("type %s %s", name, s.definition(typ.Underlying()))
	for method := range typ.(*types.Named).Methods() {
		if method.Exported() {
			receiver, signature := s.spell(method.Signature().Recv().Type()), s.spell(method.Type())
			text += fmt.Sprintf("\nfunc (%s) %s%s", receiver, method.Name(), strings.TrimPrefix(signature, "func"))
		}
	}
	return text
}

// definition keeps of a struct's unexported fields only whether they can be compared.
func (s *stub) definition(typ types.Type) string {
	fields, ok := typ.(*types.Struct)
	if !ok {
		return s.spell(typ)
	}
	text, private := "struct {\n", ""
	for field := range fields.Fields() {
		switch {
		case field.Embedded():
			text += s.spell(field.Type()) + "\n"
		case field.Exported():
			text += field.Name() + " " + s.spell(field.Type()) + "\n"
		case !types.Comparable(field.Type()):
			private = "_ func()\n"
		}
	}
	return text + private + "}"
}

// spell writes a type as this package's source does, and declares the types in it.
func (s *stub) spell(typ types.Type) string {
	s.addTypesIn(typ)
	return types.TypeString(typ, func(other *types.Package) string {
		if other == s.pkg {
			return ""
		}
		s.imports[other.Path()] = true
		return other.Name()
	})
}

func (s *stub) addTypesIn(typ types.Type) {
	switch typ := typ.(type) {
	case interface{ Obj() *types.TypeName }:
		s.api.add(typ.Obj())
	case *types.Map:
		s.addTypesIn(typ.Key())
		s.addTypesIn(typ.Elem())
	case interface{ Elem() types.Type }:
		s.addTypesIn(typ.Elem())
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(typ.Params().Variables()), typ.Results().Variables()) {
			s.addTypesIn(v.Type())
		}
	case *types.Interface:
		for method := range typ.Methods() {
			s.addTypesIn(method.Type())
		}
	}
}
