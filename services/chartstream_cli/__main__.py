from chartstream_cli.main import main

raise SystemExit(main())
