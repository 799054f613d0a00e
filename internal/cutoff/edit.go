package cutoff

import (
	"errors"
	"fmt"
	"math"
)

// maxNameLength is the longest name of an id, in bytes.
const maxNameLength = math.MaxUint16

// Items are vectors with their ids.
type Items struct {
	Vectors [][]float32
	// IDs are distinct and not negative. If nil, a known name keeps its id, and
	// other vectors count up from the highest id ever used.
	IDs []int64
	// Names are for stores that key documents by string. They are distinct and
	// not empty. Either every vector of a table has one, or none does.
	Names []string
}

// getName returns the name of item i, or "" if the items have none.
func (items *Items) getName(i int) string {
	if items.Names == nil {
		return ""
	}
	return items.Names[i]
}

// An Edit is a validated change to a table's ids.
type Edit struct {
	// Items all have their ids. Those that the table has get a new vector.
	Items
	// Gone holds ids to remove. The table has them, and Items does not.
	Gone []int64
}

// NewEdit validates the ids and names of the items that a table starts with.
func NewEdit(items Items) (Edit, error) { return new(View).Edit(items, false, nil) }

// Edit validates the ids and names of items, and assigns ids to those that have none.
// An id that the table has is an error unless replace is set. Those of remove
// that the table lacks, or that items have, are ignored.
func (v *View) Edit(items Items, replace bool, remove []int64) (Edit, error) {
	if err := v.ids.checkItems(items); err != nil {
		return Edit{}, err
	}
	ids, err := v.ids.assignIDs(items, replace)
	if err != nil {
		return Edit{}, err
	}
	edit := Edit{Items: Items{Vectors: items.Vectors, IDs: ids, Names: items.Names}}
	if len(remove) == 0 {
		return edit, nil
	}
	listed := Set(ids)
	for _, id := range remove {
		if !listed[id] && v.Row(id) != NoRow {
			edit.Gone = append(edit.Gone, id)
			listed[id] = true
		}
	}
	return edit, nil
}

// CheckKnown returns [ErrUnknownID] for the first of ids that the table lacks.
func (v *View) CheckKnown(ids ...int64) error {
	for _, id := range ids {
		if v.Row(id) == NoRow {
			return fmt.Errorf("id %d is %w", id, ErrUnknownID)
		}
	}
	return nil
}

// ResolveName returns the id of a name, or [ErrUnknownID].
func (v *View) ResolveName(name string) (int64, error) {
	id, ok := v.ID(name)
	if !ok {
		return 0, fmt.Errorf("name %q is %w", name, ErrUnknownID)
	}
	return id, nil
}

// After returns the items that the table would hold after an edit. The ids that stay
// come first, and keep their order within each row.
func (v *View) After(edit Edit, stored func(id int64) []float32) Items {
	removed, edited := Set(edit.Gone), make(map[int64]int, len(edit.IDs))
	for i, id := range edit.IDs {
		edited[id] = i
	}
	var all Items
	add := func(id int64, vector []float32, name string) {
		all.IDs, all.Vectors = append(all.IDs, id), append(all.Vectors, vector)
		if name != "" {
			all.Names = append(all.Names, name)
		}
	}
	for id := range v.All() {
		if i, ok := edited[id]; ok {
			add(id, edit.Vectors[i], edit.getName(i))
		} else if !removed[id] {
			add(id, stored(id), v.Name(id))
		}
	}
	for i, id := range edit.IDs {
		if v.Row(id) == NoRow {
			add(id, edit.Vectors[i], edit.getName(i))
		}
	}
	return all
}

func (s *idSet) checkItems(items Items) error {
	n := len(items.Vectors)
	mixesNames := n > 0 && s.count > 0 && s.hasNames() != (items.Names != nil)
	switch {
	case items.IDs != nil && len(items.IDs) != n:
		return fmt.Errorf("%d ids for %d vectors", len(items.IDs), n)
	case items.Names != nil && len(items.Names) != n:
		return fmt.Errorf("%d names for %d vectors", len(items.Names), n)
	case mixesNames:
		return errors.New("either every vector of a table has a name, or none does")
	}
	if i, j, ok := findRepeat(items.Names); ok {
		return fmt.Errorf("rows %d and %d are both named %q", i, j, items.Names[i])
	}
	if i, j, ok := findRepeat(items.IDs); ok {
		return fmt.Errorf("rows %d and %d both have id %d", i, j, items.IDs[i])
	}
	for i, name := range items.Names {
		if name == "" || len(name) > maxNameLength {
			return fmt.Errorf("row %d has a name of %d bytes, expected 1 to %d", i, len(name), maxNameLength)
		}
	}
	for i, id := range items.IDs {
		if id < 0 {
			return fmt.Errorf("row %d has the negative id %d", i, id)
		}
	}
	return nil
}

// assignIDs returns the id of each item.
func (s *idSet) assignIDs(items Items, replace bool) ([]int64, error) {
	ids, next := make([]int64, len(items.Vectors)), s.next
	for i := range ids {
		namedID, nameExists := s.byName[items.getName(i)]
		switch {
		case items.IDs != nil:
			ids[i] = items.IDs[i]
		case nameExists:
			ids[i] = namedID
		case next > math.MaxInt64:
			return nil, errors.New("no id is left above the highest; give the ids")
		default:
			ids[i] = int64(next)
			next++
		}
		replacesName := replace && ids[i] == namedID
		if nameExists && !replacesName {
			return nil, fmt.Errorf("row %d: name %q is already in the table", i, items.Names[i])
		}
		if !replace && s.index.get(ids[i]) != NoRow {
			return nil, fmt.Errorf("row %d: id %d is already in the table", i, ids[i])
		}
	}
	return ids, nil
}

func findRepeat[T comparable](values []T) (first, second int, found bool) {
	seen := make(map[T]int, len(values))
	for i, v := range values {
		if j, ok := seen[v]; ok {
			return j, i, true
		}
		seen[v] = i
	}
	return 0, 0, false
}

// Set returns the set of some values.
func Set[T comparable](values []T) map[T]bool {
	set := make(map[T]bool, len(values))
	for _, v := range values {
		set[v] = true
	}
	return set
}
