package schema

import "testing"

func TestASchemaIsCompiledOnce(t *testing.T) {
	first, _ := Compile([]byte(`{"type": "object"}`))
	again, _ := Compile([]byte(`{"type": "object"}`))
	other, _ := Compile([]byte(`{"type": "string"}`))
	if first == nil || again != first || other.String() != `{"type":"string"}` {
		t.Errorf("got %p, %p and %v", first, again, other)
	}
}
