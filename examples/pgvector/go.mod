module github.com/lotusfilter/lotusfilter/examples/pgvector

go 1.25.0

require (
	github.com/jackc/pgx/v5 v5.13.0
	github.com/lotusfilter/lotusfilter v0.0.0-00010101000000-000000000000
	github.com/lotusfilter/lotusfilter/pgvector v0.0.0-00010101000000-000000000000
)

require (
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/jackc/pgpassfile v1.0.0 // indirect
	github.com/jackc/pgservicefile v0.0.0-20240606120523-5a60cdf6a761 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/tidwall/btree v1.8.2 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/sys v0.47.0 // indirect
	golang.org/x/text v0.41.0 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)

replace github.com/lotusfilter/lotusfilter => ../..

replace github.com/lotusfilter/lotusfilter/pgvector => ../../pgvector
