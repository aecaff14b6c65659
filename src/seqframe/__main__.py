from seqframe.cli import main

raise SystemExit(main())
