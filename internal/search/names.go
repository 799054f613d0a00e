package search

import (
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
)

// naming is the memory of resolveNames.
type naming struct {
	resolvedIDs, shownIDs []int64
	// unknownNames holds the ids of those candidates' names that the table lacks.
	unknownNames map[string]int64
}

// resolveNames gives ids to the candidates that have none, and lists the shown ids.
//
// A name that a table lacks gets a negative id, which no table has. Candidates that bring
// their vectors are numbered by index, and a repeated name gets its first index.
func (s *Selection) resolveNames(view *cutoff.View) {
	c := &s.candidates
	if len(s.unknownNames) > 0 {
		clear(s.unknownNames)
	}
	needsIDs, hasTable := c.IDs == nil, c.View != nil || c.Table != nil
	if needsIDs || len(s.ShownNames) > 0 {
		if s.unknownNames == nil {
			s.unknownNames = map[string]int64{}
		}
		s.resolvedIDs = s.resolvedIDs[:0]
		for index, name := range c.Names {
			id, known := view.ID(name)
			if !known {
				id, known = s.unknownNames[name]
			}
			if !known {
				switch {
				case !needsIDs:
					id = c.IDs[index]
				case hasTable:
					id = diversify.PaddingID - 1 - int64(index)
				default:
					id = int64(index)
				}
				s.unknownNames[name] = id
			}
			s.resolvedIDs = append(s.resolvedIDs, id)
		}
		for index := len(c.Names); index < len(c.Vectors); index++ {
			s.resolvedIDs = append(s.resolvedIDs, int64(index))
		}
	}
	if needsIDs {
		c.IDs = s.resolvedIDs
	}

	s.shownIDs = view.AppendIDs(append(s.shownIDs[:0], s.Shown...), s.ShownNames)
	for _, name := range s.ShownNames {
		if id, ok := s.unknownNames[name]; ok {
			s.shownIDs = append(s.shownIDs, id)
		}
	}
	s.ShownIDs = s.shownIDs
}
