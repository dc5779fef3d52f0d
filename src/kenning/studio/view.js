// The component library, in one place.

import htm from './vendor/htm.js'
import { h } from './vendor/preact.js'

export const html = htm.bind(h)
export { render } from './vendor/preact.js'
export { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from './vendor/hooks.js'
