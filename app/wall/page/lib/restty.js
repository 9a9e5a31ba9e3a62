// restty's own entry point pulls in all of it; see slimRestty in app/wall/bundle.
export {
  createInputHandler2 as createInputHandler,
  drawBlockElement2 as drawBlockElement,
  drawBoxDrawing2 as drawBoxDrawing,
  drawBraille2 as drawBraille,
  drawPowerline2 as drawPowerline,
} from "../node_modules/restty/dist/chunk-c0rcpsc5.js";
