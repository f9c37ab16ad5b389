"""A person's seat in a browser. The page is `cardrl.render`'s, and the server needs Flask."""
