from agentd.cli.main import main

raise SystemExit(main())
