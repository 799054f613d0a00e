package main

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/server"
)

// tokenVariable holds the token, which any user of the machine could read in a flag.
const tokenVariable = "LOTUSFILTER_TOKEN"

// collectionFlags say how to open a collection.
type collectionFlags struct {
	metric metricFlag
	model  string
}

func (f *collectionFlags) registerFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&f.metric, "metric", "metric of a new collection (default cosine)")
	cmd.Flags().Lookup("metric").DefValue = ""
	cmd.Flags().StringVar(&f.model, "model", "", "`name` of the embedding model: the first is recorded, and any other is rejected")
}

func (f *collectionFlags) open(cmd *cobra.Command, directory string, config collection.Config) (*collection.Collection, error) {
	config.Model = f.model
	if cmd.Flags().Changed("metric") {
		config.Metric = f.metric.String()
	}
	return collection.Open(cmd.Context(), directory, config)
}

type serveCommand struct {
	collectionFlags
	config   server.Config
	address  string
	logLevel slog.Level
}

func newServeCommand() *cobra.Command {
	var c serveCommand
	cmd := &cobra.Command{
		Use:   "serve DIRECTORY",
		Short: "Serve a collection of documents over HTTP",
		Long: `Serve the collection in DIRECTORY over HTTP, and create it if there is none. GET /openapi.json
describes the requests. Logs go to standard error as JSON Lines.

If ` + tokenVariable + ` is set, requests must have it as their bearer token. An address
that is not loopback needs one. SIGINT or SIGTERM lets requests finish, and then stops.`,
		Example: `  lotusfilter serve docs
  ` + tokenVariable + `=$(cat token) lotusfilter serve docs --listen :8080 --host search.internal`,
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.address, "listen", "127.0.0.1:8080", "`address` to listen on")
	flags.StringSliceVar(&c.config.Hosts, "host", nil, "`name` by which clients address the server, besides localhost and IP addresses")
	flags.DurationVar(&c.config.Timeout, "timeout", 30*time.Second, "time limit of a request")
	flags.TextVar(&c.logLevel, "log-level", slog.LevelInfo, "lowest `level` to log; warn omits the line for each request")
	c.registerFlags(cmd)
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkRange("timeout", c.config.Timeout, time.Millisecond, 24*time.Hour); err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(c.address)
	if err != nil {
		return newUsageError("--listen is %q, expected an address such as 127.0.0.1:8080", c.address)
	}
	c.config.Hosts, c.config.Token = append(c.config.Hosts, host), strings.TrimSpace(os.Getenv(tokenVariable))
	c.config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: c.logLevel}))
	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := server.CheckListener(listener, c.config); err != nil {
		return newUsageError("--listen is %s, and %w: set %s", c.address, err, tokenVariable)
	}
	documents, err := c.open(cmd, args[0], collection.Config{Logger: c.config.Logger})
	if err != nil {
		return err
	}

	isServing.Store(true)
	c.config.Logger.Info("listening", "address", listener.Addr().String(), "documents", documents.Info().DocumentCount)
	err = errors.Join(server.Serve(cmd.Context(), listener, documents, c.config), documents.Close())
	c.config.Logger.Info("stopped")
	return err
}
