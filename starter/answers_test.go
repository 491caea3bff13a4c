package starter

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/api"
)

// jsonFields returns the kind of each field of a struct's JSON, by its tag.
func jsonFields[T any]() map[string]reflect.Kind {
	fields := map[string]reflect.Kind{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if !field.Anonymous {
			fields[field.Tag.Get("json")] = field.Type.Kind()
		}
	}
	return fields
}

func TestTheAnswersHaveTheFieldsThatTheWorkerSends(t *testing.T) {
	t.Parallel()
	assert.Equal(t, jsonFields[api.Outcome](), jsonFields[Outcome]())
	assert.Equal(t, jsonFields[api.PromptAnswer](), jsonFields[promptAnswer]())
	assert.Equal(t, jsonFields[api.Steered](), jsonFields[Steered]())
	assert.Equal(t, jsonFields[api.Cancelled](), jsonFields[Cancelled]())
	assert.Equal(t, jsonFields[api.Aborted](), jsonFields[Aborted]())
	assert.Equal(t, jsonFields[api.Drained](), jsonFields[Drained]())
	assert.Equal(t, jsonFields[api.Summary](), jsonFields[Summary]())
	assert.Equal(t, jsonFields[api.Operation](), jsonFields[Operation]())
	assert.Equal(t, jsonFields[api.Unsaved](), jsonFields[Unsaved]())
	assert.Equal(t, jsonFields[api.Tried](), jsonFields[Tried]())
	assert.Equal(t, jsonFields[api.Bisected](), jsonFields[Bisected]())
	assert.Equal(t, jsonFields[api.Ran](), jsonFields[Ran]())
	assert.Equal(t, []Delivery{Delivery(api.IntoTurn), Delivery(api.NextTurn)}, []Delivery{IntoTurn, NextTurn})
	assert.Equal(t, []Phase{Phase(api.Running), Phase(api.Completed), Phase(api.Failed)},
		[]Phase{Running, Completed, Failed})
}
